"""A checkpoint with more rows than fit into a transaction."""

from random import Random

import pytest

from rejoinder.kernel import journal
from rejoinder.kernel.journal import Journal
from rejoinder.kernel.saved_rows import RowsInMemory


def apply(rows, changes):
    for row, value in changes:
        if value is None:
            rows.pop(row, None)
        else:
            rows[row] = value


@pytest.mark.parametrize("seed", range(5))
def test_it_takes_few_records_and_every_restore_finds_all_rows(seed, monkeypatch):
    monkeypatch.setattr(journal, "MOST_ROWS", 20)
    random, changelog, expected, own = Random(seed), {}, {}, Journal(RowsInMemory({}))
    for turn in range(150):
        is_large = turn in (10, 14)
        rows = (b"%d" % random.randrange(2000) for _ in range(1000 if is_large else 10))
        changes = [(row, random.choice([None, b"%d" % turn, b"x"])) for row in rows]
        if is_large:
            own.expect_many()
        apply(changelog, written := own.along_with(changes))
        apply(expected, changes)
        restored = Journal(RowsInMemory(found := dict(changelog)))
        assert len(written) < 100 and {row: found[row] for row in found if b"journal" not in row} == expected
        own = random.choice([own, restored])
    assert not own and changelog == expected
