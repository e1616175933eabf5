"""What goes into a changelog, and what stays out of it."""

import pytest

from rejoinder.compiler.build import compile_files
from rejoinder.kernel.history import HistoryRecord, Updates, read_history, records_of
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.packing import pack, unpack
from rejoinder.kernel.stage import Stage
from rejoinder.model.files import Files
from tests.commands import START
from tests.properties.simulation import Cluster
from tests.reference.events import SECOND

EVENTS = """
events:
  E: {fields: {k: string, j: string}}
  Out: {fields: {by: string, n: long}}
time: {lateness: 0s}
"""


def simulate(text, sql="", **options):
    program = compile_files(Files({"app.yaml": EVENTS + text} | ({"app.sql": sql} if sql else {}))).program
    events = [("E", START + n * SECOND, f"e{n}", "k", "j") for n in range(20)]
    return Cluster(program, {("events", 0): events}, START + 60 * SECOND, 1, seed=1, **options).run()


def counting(one, other, bands="{match: {E: k}}"):
    return f"""
correlations:
  {one}: {{bands: [{bands}], expire: 1h}}
  {other}: {{match: {{E: k}}, expire: 1h}}
rules:
  one: {{event: E, correlation: {one}, then: [{{emit: Out, with: {{by: one, n: =count(E)}}}}]}}
  other: {{event: E, correlation: {other}, then: [{{emit: Out, with: {{by: other, n: =count(E)}}}}]}}
"""


def waiting(name, signal="due"):
    return f"""
  {name}:
    pattern:
      nodes:
        e: {{event: E}}
        wait: {{timer: 5s, start: e}}
        {signal}: {{signal: {{}}, after: wait, silence: 3s}}
    then: [{{emit: Out, with: {{by: {name}, n: 0}}}}]"""


ALIKE_NAMES = {
    "closed": (counting("K", "K closed"), ""),
    "aliases": (counting("K", "K aliases", "{match: {E: k}}, {match: {E: j}}"), ""),
    "timers": ("rules:" + waiting("r") + waiting("r closed"), ""),
    "silences": ("rules:" + waiting("a b", "c") + waiting("a", "b c"), ""),
    "matches in a window": (
        "",
        """CREATE STREAM Q AS SELECT SUM(n) AS total FROM E MATCH_RECOGNIZE (
        PARTITION BY k MEASURES COUNT(*) AS n PATTERN (A B) DEFINE A AS j = 'j') [ROWS 5];""",
    ),
    "windows": (
        "",
        'CREATE STREAM Q AS SELECT COUNT(*) AS n FROM E [ROWS 3] AS a, E [ROWS 9] AS "a columns";',
    ),
}


@pytest.mark.parametrize("case", ALIKE_NAMES)
def test_names_that_could_spell_one_table_keep_their_state_apart(case):
    steady, restless = (sorted(simulate(*ALIKE_NAMES[case], restless=each).responses) for each in (False, True))
    assert len({response.rule for response in steady}) == (1 if "window" in case else 2)
    assert restless == steady


def test_history_is_not_in_the_changelog():
    text = "measures: {M: {key: {k: string}, history: true}}\n"
    cluster = simulate(text + "rules: {r: {event: E, then: [{update: M, key: {k: =k}, add: 1}]}}", crashes=0.1)
    tables = {unpack(row)[0] for rows in cluster.changelogs.values() for row in rows}
    assert "object M" in tables and tables <= {"progress", "spec", "object M", "parent", "parcel", "handover"}
    entries = [entry for updates in read_history(cluster.history) for entry in updates.entries]
    assert entries == [[START + n * SECOND, [n + 1]] for n in range(20)]


def test_large_history_comes_in_pieces_and_is_dropped_whole():
    large, small = Updates("M", "k" * 600_000, 1, [[5, ["x" * 600_000]]]), Updates("M", ("a", 1), 2, [[6, None]])
    records = [*records_of(large), HistoryRecord(b"", b"stray"), *records_of(small)]
    assert max(len(record.key) + len(record.value) for record in records) < 512 * 1024
    assert [*read_history(records)] == [large, small]
    assert [*read_history(records[1:])] == [small]


def test_items_with_one_order_key_are_handled_although_their_events_do_not_compare():
    stage, handled = Stage(DAWN, pytest.fail), []
    stage.channels[0] = lambda item, event: handled.append(event)
    stage.channels[1] = lambda item, event: stage.push((*item[:3], b"next", 0, event))
    for offset, value in enumerate([None, "text"]):
        stage.queue(offset, 1, pack([(1, 0, 0, b"", 1, [value])]))
    stage.advance(2, 10)
    assert sorted(handled, key=str) == [["text"], [None]]
