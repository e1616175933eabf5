"""Each aggregate gives the same of a session, a window, a list, a group and a match."""

import statistics
from decimal import Decimal

import pytest

from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.aggregates.windows import aggregator
from rejoinder.kernel.packing import pack, unpack
from tests.commands import responses
from tests.sql.harness import run

VALUES = [2.5, 10.0, None, 2.5, 31.25]
PRESENT = [value for value in VALUES if value is not None]
EXPECTED = {
    "count": len,
    "count_distinct": lambda values: len(set(values)),
    "sum": sum,
    "avg": statistics.mean,
    "min": min,
    "max": max,
    "var_pop": statistics.pvariance,
    "var_samp": statistics.variance,
    "variance": statistics.variance,
    "stddev_pop": statistics.pstdev,
    "stddev_samp": statistics.stdev,
    "stddev": statistics.stdev,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "collect": list,
}


@pytest.mark.parametrize("name", AGGREGATES)
def test_in_rules(name):
    forms = {
        "In.x": PRESENT,
        "In.x within 3s": PRESENT[1:],
        "In.x where time() < now()": PRESENT[:-1],
        "v for v in collect(In.x)": PRESENT,
    }
    steps = ", ".join(f'{{emit: Out, with: {{value: "={name}({form})"}}}}' for form in forms)
    text = f"""
    events:
      In: {{fields: {{k: string, x: optional<double>}}}}
      Out: {{fields: {{value: {"list<double>" if name == "collect" else "double"}}}}}
    correlations: {{K: {{match: {{In: k}}, expire: 1h}}}}
    rules: {{r: {{event: In, correlation: K, when: count(In) == 5, then: [{steps}]}}}}
    """
    found = responses(text, [(f"{second}s", "In", {"k": "a", "x": x}) for second, x in enumerate(VALUES)])
    assert [value for _, _, value in found] == [pytest.approx(EXPECTED[name](values)) for values in forms.values()]


@pytest.mark.parametrize("name", AGGREGATES)
def test_in_sql(name):
    types, events = "events: {T: {fields: {x: optional<double>}}}", [(at, "T", x) for at, x in enumerate(VALUES, 1)]
    match = f"CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE (MEASURES {name}(A.x) AS v PATTERN (A{{5}}))"
    assert run(match, events, types) == [(5, "Q", pytest.approx(EXPECTED[name](PRESENT)))]
    if AGGREGATES[name].accumulator:
        group = f"CREATE STREAM Q AS SELECT {name}(x) AS v FROM T [ROWS 4]"
        assert run(group, events, types)[-1][2] == pytest.approx(EXPECTED[name](PRESENT[1:]))


@pytest.mark.parametrize("kind", ["double", "long", "decimal"])
def test_the_spread_of_a_session_is_stored_and_merged_exactly(kind):
    number, spread = {"double": float, "long": int, "decimal": Decimal}[kind], aggregator("var_samp", kind, None)
    older, newer = None, spread.add(None, 0, 0, number(10**15 + 30))
    for value in (10, 20):
        older = unpack(pack(spread.add(older, 0, 0, number(10**15 + value))))
    assert (spread.result(newer, 0), spread.result(spread.merge(older, newer), 0)) == (None, 100.0)
