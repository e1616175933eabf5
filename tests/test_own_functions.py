"""The `functions` section names an expression once, for rules and SQL."""

import pytest

from rejoinder.compiler.changes import describe
from tests.sql.harness import TYPES, compile_sql, problems_of, run

FUNCTIONS = """
params: {rate: {type: double, default: 0.5}}
functions:
  net: {inputs: {gross: double, fee: {type: double, default: 1}}, value: (gross - $fee) * $rate}
  isLarge: {inputs: {amount: long}, value: =net(amount) > 1}
  minus: {inputs: {a: long, b: long}, type: long, value: a - b}
  known: {inputs: {v: long}, value: "coalesce(v, -1)"}
"""
RULES = """
  Out: {fields: {n: optional<double>}}
rules:
  large: {event: T, when: isLarge(w), then: [{emit: Out, with: {n: "=net(v, 0)"}}]}
  other: {event: U, then: [{emit: Out}]}
"""
APPLICATION = TYPES + RULES + FUNCTIONS
EVENTS = [(1, "T", "a", 8, 3), (2, "T", "a", None, 5), (3, "T", "a", 6, 9)]


def test_rules_call_them_and_null_spreads():
    assert run("", EVENTS, APPLICATION) == [(2, "Out", None), (3, "Out", 3.0)]


def test_queries_call_them_in_any_case():
    query = """CREATE STREAM Q AS SELECT KNOWN(v) AS v, minus(minus(w + 1, w * 2), minus(w * 3, w + 2)) AS n
        FROM T WHERE ISLARGE(w)"""
    assert run(query, EVENTS, TYPES + FUNCTIONS) == [(2, "Q", -1, -12), (3, "Q", 6, -24)]


def test_a_call_can_be_the_key_of_a_group():
    query = """CREATE STREAM Q AS SELECT isLarge(w + 0) AS large, COUNT(*) AS n
        FROM T GROUP BY isLarge(w + 0), TUMBLE(ROWTIME, 5s)"""
    assert sorted(run(query, EVENTS, TYPES + FUNCTIONS, until=5)) == [(5, "Q", False, 1), (5, "Q", True, 2)]


@pytest.mark.parametrize(
    ("functions", "query", "message", "word"),
    [
        ("{f: {inputs: {x: long}, value: x + y}}", "f(w) + f(v)", "there is no name `y`", "y"),
        ("{f: {inputs: {x: long}, value: x + y}}", "1", "there is no name `y`", "y"),
        ("{f: {value: g()}, g: {value: 1 + f()}}", "f()", "cannot call itself: f calls g calls f", "f"),
        ("{f: {inputs: {x: long}, value: x}}", "f(k)", "`x` is a number (long), but this is text", "f"),
        ("{f: {inputs: {x: long}, value: x}}", "f()", "takes 1 argument, not 0", "f"),
        ("{f: {inputs: {x: lng}, value: x}}", "f(w)", "lng", "lng"),
        ("{f: {value: now()}}", "f()", "reads only its inputs", "now"),
        ("{round: {value: 1}}", "1", "is a function already", "round"),
    ],
)
def test_one_error_at_its_place(functions, query, message, word):
    (problem,) = problems_of(f"CREATE STREAM Q AS SELECT {query} AS n FROM T", f"{TYPES}functions: {functions}")
    assert message in problem.message
    assert problem.place.source[problem.place.column - 1 :].startswith(word)


def test_functions_that_double_at_each_level_are_refused():
    levels = "".join(f"\n  f{n + 1}: {{inputs: {{x: long}}, value: f{n}(x) + f{n}(x)}}" for n in range(60))
    (problem,) = problems_of("", f"{TYPES}functions:\n  f0: {{inputs: {{x: long}}, value: x}}{levels}")
    assert "too large" in problem.message or "deep" in problem.message


def test_a_deploy_lists_the_users_of_an_edited_function():
    query = "CREATE STREAM Q AS SELECT NET (w) AS n FROM T"
    changes = describe(compile_sql(query, APPLICATION), compile_sql(query, APPLICATION.replace("* $rate", "/ $rate")))
    assert sorted((entry.name, entry.note) for entry in changes.entries) == [
        ("Q", "it calls net, which changed"),
        ("isLarge", "it calls net, which changed"),
        ("large", "it calls isLarge and net, which changed"),
        ("net", ""),
    ]
