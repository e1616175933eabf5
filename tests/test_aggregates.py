"""Each aggregate gives the same of a session, a window, a list, a group and a match."""

import math
import statistics
from decimal import Decimal

import pytest

from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.aggregates.windows import aggregator
from rejoinder.kernel.packing import pack, unpack
from tests.commands import responses
from tests.sql.harness import assert_same_on_clusters, compile_sql, drive, plain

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
    "stddev_pop": statistics.pstdev,
    "stddev_samp": statistics.stdev,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "collect": list,
    "any_value": lambda values: values[0],
    "median": statistics.median,
    "percentile_cont": lambda values: statistics.quantiles(values, n=10, method="inclusive")[6],
    "percentile_disc": lambda values: sorted(values)[math.ceil(0.7 * len(values)) - 1],
    "max_by": lambda values: max(values, key=lambda x: x > 5),  # the first of several
    "min_by": lambda values: min(values, key=lambda x: x < 5),
    "listagg": lambda values: "; ".join(map(str, values)),
    "bool_and": lambda values: all(x > 5 for x in values),
    "bool_or": lambda values: any(x > 5 for x in values),
    "count_if": lambda values: sum(x > 5 for x in values),
}
ARGUMENTS = {"max_by": "@, @ > 5", "min_by": "@, @ < 5", "listagg": "@, '; '"}
ARGUMENTS |= dict.fromkeys(["percentile_cont", "percentile_disc"], "@, 0.7")
ARGUMENTS |= dict.fromkeys(["bool_and", "bool_or", "count_if"], "@ > 5")
TYPES = {"collect": "list<double>", "listagg": "string", "bool_and": "boolean", "bool_or": "boolean"}
NAMES = sorted({function.name for function in AGGREGATES.values()})


def called(name, value, clauses=""):
    return f"{name}({ARGUMENTS.get(name, '@').replace('@', value)} {clauses})"


def expected(name, values):
    value = EXPECTED[name](values)
    return pytest.approx(value) if isinstance(value, float) else value


@pytest.mark.parametrize("name", NAMES)
def test_in_rules(name):
    lists = (
        f"[{part} for v in collect(In.x)]" if "v" in part else part
        for part in ARGUMENTS.get(name, "@").replace("@", "v").split(", ")
    )
    forms = {
        called(name, "In.x"): PRESENT,
        called(name, "In.x", "within 3s"): PRESENT[1:],
        called(name, "In.x", "where time() < now()"): PRESENT[:-1],
        called(name, "In.x", "excluding current"): PRESENT[:-1],
        called(name, "In.x", "within 3s excluding current"): PRESENT[1:-1],
        f"{name}({', '.join(lists)})": PRESENT,
    }
    steps = ", ".join(f'{{emit: Out, with: {{value: "={form}"}}}}' for form in forms)
    text = f"""
    events:
      In: {{fields: {{k: string, x: optional<double>}}}}
      Out: {{fields: {{value: {TYPES.get(name, "double")}}}}}
    correlations: {{K: {{match: {{In: k}}, expire: 1h}}}}
    rules: {{r: {{event: In, correlation: K, when: count(In) == 5, then: [{steps}]}}}}
    """
    found = responses(text, [(f"{second}s", "In", {"k": "a", "x": x}) for second, x in enumerate(VALUES)])
    assert [value for _, _, value in found] == [expected(name, values) for values in forms.values()]


@pytest.mark.parametrize("name", NAMES)
def test_in_sql(name):
    types, events = "events: {T: {fields: {x: optional<double>}}}", [(at, "T", x) for at, x in enumerate(VALUES, 1)]
    call = called(name, "x")
    queries = {
        f"* FROM T MATCH_RECOGNIZE (MEASURES {called(name, 'A.x')} AS v PATTERN (A{{5}}))": PRESENT,
        f"{call} AS v FROM T [ROWS 4]": PRESENT[1:],
        f"{call} OVER (ORDER BY ROWTIME ROWS 3 PRECEDING) AS v FROM T": PRESENT[1:],
        f"{call} OVER (ORDER BY ROWTIME) AS v FROM T": PRESENT,
        f"{call} AS v FROM HOP(TABLE T, DESCRIPTOR(ROWTIME), 2s, 6s) WHERE window_start = TIMESTAMP '2026-01-01'"
        " GROUP BY window_start, window_end": PRESENT,
        f"{call} FILTER (WHERE x < 30) AS v FROM T GROUP BY TUMBLE(ROWTIME, 6s)": PRESENT[:-1],
    }
    for query, values in queries.items():
        compiled = compile_sql(f"CREATE STREAM Q AS SELECT {query}", types)
        assert plain(drive(compiled, events, until=20)[0])[-1][2] == expected(name, values), query
        assert_same_on_clusters(compiled, events, until=20, seed=1)


@pytest.mark.parametrize("kind", ["double", "long", "decimal"])
def test_the_spread_of_a_session_is_stored_and_merged_exactly(kind):
    number, spread = {"double": float, "long": int, "decimal": Decimal}[kind], aggregator("var_samp", kind, None)
    older, newer = None, spread.add(None, 0, 0, number(10**15 + 30))
    for value in (10, 20):
        older = unpack(pack(spread.add(older, 0, 0, number(10**15 + value))))
    assert (spread.result(newer, 0), spread.result(spread.merge(older, newer), 0)) == (None, 100.0)
