"""Aggregates that go by the spread or the order of their values. Each is given at least one."""

import math
import statistics
from fractions import Fraction


def _variance(of, fewest, root=False):
    def fold(values):
        if len(values) < fewest:
            return None
        exact = float(of(list(map(Fraction, values))))
        return math.sqrt(exact) if root else exact

    return fold


def _between_the_nearest(values, hundredths):
    cuts = statistics.quantiles([*map(Fraction, values)] * (1 if values[1:] else 2), n=100, method="inclusive")
    return float([min(values), *cuts, max(values)][hundredths])


def _least_that_covers(values, hundredths):
    return min(value for value in values if 100 * sum(other <= value for other in values) >= hundredths * len(values))


OF_VALUES = {
    "var_pop": _variance(statistics.pvariance, 1),
    "variance": _variance(statistics.variance, 2),
    "stddev_pop": _variance(statistics.pvariance, 1, root=True),
    "stddev": _variance(statistics.variance, 2, root=True),
    "median": lambda values: float(statistics.median(values)),
    "any_value": lambda values: values[0],
    "listagg": ",".join,
}
WITH_A_SHARE = {"percentile": _between_the_nearest, "percentile_disc": _least_that_covers}
BY_A_KEY = {"max_by": max, "min_by": min}  # both give the first of several
