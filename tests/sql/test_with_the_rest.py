"""SQL beside the other notations, in the docs, and across versions of an application."""

import re
from pathlib import Path

import pytest

from rejoinder.compiler.build import compile_folder
from tests.sql.harness import TYPES, compile_sql, drive, plain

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
