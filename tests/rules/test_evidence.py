"""A response's causes include the events that its aggregates counted."""

import pytest

from rejoinder.formats.provenance import facts, provenance_headers
from rejoinder.model.times import SECOND
from tests.cedl.running import START, compile_texts, native, outputs
from tests.deploy.shop import SHOP, Play, edited, placed, shipped
from tests.properties.simulation import Cluster

TYPES = """
events:
  Failed: {fields: {user: string}}
  Locked: {fields: {}}
correlations:
  User: {match: {Failed: user}, expire: 1d}
patterns:
  third: {correlation: User, nodes: {one: {event: Failed, when: count(Failed) == 3}, hit: {signal: {}, after: one}}}
"""


def causes(seconds, rule="", sql="", users="a"):
    """They are the same after crashes."""
    compiled = compile_texts(yaml=TYPES + (rule and f"rules:\n  lock: {{{rule}, then: [{{emit: Locked}}]}}"), sql=sql)
    events = [(at, "Failed", (users[n % len(users)],)) for n, at in enumerate(seconds)]
    found = [facts(response)["causes"] for response in outputs(compiled, events, 1000)]
    topics = {(*compiled.program.sources, 0): native(events)}
    cluster = Cluster(compiled.program, topics, START + 1000 * SECOND, 2, 1, crashes=0.05, restless=True).run()
    assert [facts(response)["causes"] for response in sorted(cluster.responses, key=lambda r: r.order)] == found
    return [[int(cause[1:]) for cause in each] for each in found]


def pattern(nodes):
    return f"pattern: {{correlation: User, nodes: {{{nodes}}}}}"


def test_five_in_a_minute_names_all_five():
    rule = "event: Failed, correlation: User, when: count(Failed within 1m) >= 5"
    assert causes([0, 70, 80, 90, 100, 110], rule) == [[1, 2, 3, 4, 5]]


@pytest.mark.parametrize("within", ["", " within 1d"])
def test_beyond_the_cap_the_latest_are_named_and_those_that_nodes_bound(within):
    first = 'first: {event: Failed, when: id() == "e0"}'
    many = f"many: {{event: Failed, after: first, when: count(Failed{within}) == 300}}"
    assert causes(range(300), pattern(f"{first}, {many}, out: {{signal: {{}}, after: many}}")) == [
        [*range(201, 300), 0]
    ]


@pytest.mark.parametrize(
    "many",
    [
        "many: {event: Failed, when: count(Failed within 1m) == 3}",
        "one: {event: Failed}, many: {after: one, when: count(Failed within 1m) == 3}",
        "one: {event: Failed}, many: {after: one, when: count(Failed where user == one.user within 1m) == 3}",
        "many: {pattern: third}",
    ],
)
def test_a_signal_that_comes_later_names_what_was_counted_then(many):
    rule = pattern(f"{many}, wait: {{timer: 5m, start: many}}, out: {{signal: {{}}, after: wait}}")
    assert causes([0, 1, 2, 200], rule) == [[0, 1, 2]]


def test_a_reset_forgets_them_and_a_node_on_another_branch_adds_none():
    other = "other: {event: Failed, when: count(Failed within 1h) > 9}, never: {signal: {}, after: other}"
    nodes = (
        f"{other}, many: {{event: Failed, when: count(Failed) == 2}}, out: {{signal: {{}}, after: many, reset: true}}"
    )
    compiled = compile_texts(yaml=f"{TYPES}rules:\n  lock: {{{pattern(nodes)}, then: {{out: [{{emit: Locked}}]}}}}")
    found = outputs(compiled, [(at, "Failed", ("a",)) for at in range(4)], 9)
    assert [facts(response)["causes"] for response in found] == [["e0", "e1"], ["e2", "e3"]]


@pytest.mark.parametrize("within", ["", " within 1h"])
def test_a_deploy_keeps_them(within):
    then = "then: [{emit: Said, with: {text: many}}]"
    old = SHOP + f"  extra: {{event: Shipped, correlation: Order, when: count(Placed{within}) > 9, {then}}}\n"
    new = edited(old, f"count(Placed{within}) > 9", f"sum(Placed.total) >= 0 and count(Placed{within}) > 2")
    play = Play(old, {5: new}, [placed(0, "a"), placed(1, "a"), placed(6, "a"), shipped(7, "a")])
    assert [len(facts(response)["causes"]) for response in play.responses if response.rule == "extra"] == [4]


def test_long_ids_do_not_make_a_response_too_large():
    rule = "{event: Failed, correlation: User, when: count(Failed) == 99, then: [{emit: Locked}]}"
    (response,) = outputs(compile_texts(yaml=f"{TYPES}rules:\n  lock: {rule}"), [(0, "Failed", ("a",))] * 99, 9)
    response = response._replace(provenance=("a", [f"{n:020000}" for n in range(99)]))
    assert 20_000 < len(dict(provenance_headers(response))["rejoinder.causes"]) < 70_000


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT user FROM Failed [RANGE 1 MINUTE] GROUP BY user HAVING COUNT(*) = 3", [[2, 4, 6]]),
        (
            "SELECT user FROM Failed [PARTITION BY user ROWS 3] GROUP BY user "
            "HAVING MIN(ROWTIME) > TIMESTAMP '2026-01-01 00:00:05' AND COUNT(*) = 3",
            [[2, 4, 6]],
        ),
        (
            "RSTREAM(SELECT user FROM Failed [RANGE 1 MINUTE SLIDE 1 MINUTE] GROUP BY user HAVING COUNT(*) > 1)",
            [[2, 4, 6], [3, 5]],
        ),
        (
            "SELECT user FROM Failed [NOW] "
            "JOIN (SELECT user, COUNT(*) AS n FROM Failed [RANGE 1 MINUTE] GROUP BY user) g USING (user) WHERE n = 3",
            [[2, 4, 6]],
        ),
    ],
)
def test_a_group_over_a_window_in_brackets_names_its_rows(query, expected):
    assert causes([0, 1, 70, 71, 80, 81, 90], sql=f"CREATE STREAM Many AS {query}", users="ab") == expected


def test_a_large_group_names_its_latest_rows():
    query = "SELECT COUNT(*) AS n FROM Failed [PARTITION BY user ROWS 99] HAVING COUNT(*) = 150"
    assert causes(range(150), sql=f"CREATE STREAM Many AS {query}", users="abc") == [list(range(50, 150))]
