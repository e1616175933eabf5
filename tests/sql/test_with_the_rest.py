"""SQL beside the other notations, in the docs, and across versions of an application."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.model.times import SECOND
from tests.properties.simulation import Cluster
from tests.sql.harness import START, TYPES, compile_sql, drive, native, plain

ROOT = Path(__file__).parents[2]


def test_the_examples_of_the_manual_compile_without_a_warning():
    page = (ROOT / "docs/sql.md").read_text()
    yaml, sql = ("".join(re.findall(rf"^```{kind}\n(.*?)^```", page, re.M | re.S)) for kind in ("yaml", "sql"))
    compiled = compile_sql(sql, yaml)
    assert compiled.warnings == []
    trades = [(second, "Trade", "X", price, 1) for second, price in enumerate([9.0, 8.0, 10.0, 10.0], 1)]
    found = [event for event in plain(drive(compiled, trades)[0]) if event[1] in ("Dip", "Outlier")]
    assert sorted(found) == [(3, "Outlier", "X", 10.0), (4, "Dip", "X", 9.0, 8.0, 10.0), (4, "Outlier", "X", 10.0)]


def test_each_notation_reads_what_the_others_make(tmp_path):
    (tmp_path / "app.yaml").write_text(TYPES)
    (tmp_path / "a.sql").write_text(
        """CREATE STREAM Last AS SELECT k, COUNT(*) AS n FROM Pair [RANGE 1 HOUR] GROUP BY k;
        CREATE STREAM High AS SELECT COALESCE(k, '') AS k FROM T WHERE v > 1;
        CREATE STREAM Again AS SELECT * FROM Seen"""
    )
    (tmp_path / "b.dura").write_text("DETECT seen{ k{var K} } ON event e: high{ k{var K} } END")
    (tmp_path / "c.cedl").write_text("composite Pair(k) { Again(String k) SEQ High(String k) within 1 minutes; }")
    found = plain(drive(compile_folder(tmp_path), [(1, "T", "a", 2, 0), (2, "T", "a", 0, 0), (3, "T", "a", 2, 0)])[0])
    assert [event for event in found if event[1] == "Last"] == [(3, "Last", "a", 1)]


def after_a_change(old, new):
    """The outputs after second 5, when another text takes over the state, and `T` gains `extra` with the default 7."""
    before = compile_sql(f"CREATE STREAM Q AS {old}")
    after = compile_sql(f"CREATE STREAM Q AS {new}", TYPES.replace("long}}", "long, extra: {type: long, default: 7}}}"))
    events = native([(second, "T", "a", second, 0, 100) for second in (1, 2, 3, 4, 5, 7)])
    cluster = Cluster(before.program, {(*before.program.sources, 0): events}, START + 5 * SECOND, 2, seed=1).run()
    cluster.program, cluster.until = replace(after.program, shape=before.program.shape), START + 8 * SECOND
    cluster.restless, cluster.responses = True, []
    cluster.tasks = {name: cluster._restore(name) for name in cluster.names}
    return plain(sorted(cluster.run().responses, key=lambda response: response.order))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "SELECT COUNT(*) AS n FROM T [RANGE 1 HOUR]",
            "SELECT SUM(extra) AS n FROM T [RANGE 1 HOUR]",
            [(7, "Q", 135)],
        ),
        (
            "SELECT COUNT(*) AS n FROM T [RANGE 1 HOUR]",
            "SELECT COUNT(*) AS n FROM T [RANGE 3 SECONDS]",
            [(7, "Q", 6), (7, "Q", 2), (8, "Q", 1)],
        ),
        (
            "SELECT * FROM T MATCH_RECOGNIZE (MEASURES 0 AS n PATTERN (A+ B) WITHIN 1 HOUR DEFINE B AS v > 99)",
            "SELECT * FROM T MATCH_RECOGNIZE (MEASURES SUM(extra) n PATTERN (A+? B) WITHIN 1 HOUR DEFINE B AS v > 6)",
            [(7, "Q", 135)],
        ),
    ],
)
def test_saved_rows_serve_a_changed_query_and_type(old, new, expected, tiny_chunks):
    assert after_a_change(old, new) == expected
