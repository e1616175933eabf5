"""Work that a query leaves out, or puts off, changes none of its results."""

from random import Random

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.local.driver import Driver, as_logged
from rejoinder.model.times import SECOND
from rejoinder.notations.sql.operators.standard import sieves
from rejoinder.notations.sql.operators.standard.ranks import RankedPartitions
from rejoinder.sections import meters
from tests.sql.harness import START, TYPES, compile_sql, native, plain, run, seeds

TOP = """CREATE STREAM Q AS SELECT k, v, w FROM TUMBLE(TABLE T, DESCRIPTOR(ROWTIME), INTERVAL '10' SECOND)
QUALIFY {}() OVER (PARTITION BY k, window_end ORDER BY {}) <= {}"""


def with_late_rows(compiled, events, lateness):
    """An event is late if it is more than `lateness` seconds behind one before it."""
    driver, outputs = Driver(compiled.program, [as_logged(compiled.envelopes)], 2), []
    for offset, event in enumerate(native(events)):
        assert not driver.feed(0, [offset], [event], START + 10**6 * SECOND)
        driver.raise_time(0, event[1] - lateness * SECOND)
    outputs += driver.close(START + 10**4 * SECOND)
    return outputs, driver.counts[meters.ROWS_TOO_LATE]


@pytest.mark.parametrize("seed", seeds(20))
def test_rows_that_are_held_back_from_a_top_would_have_changed_nothing(seed, tmp_path, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr(sieves, "_MOST_VALUES", random.choice([8, 1000]))
    order = random.choice(["v", "v DESC", "v DESC NULLS FIRST, w", "v NULLS LAST, w DESC"])
    (tmp_path / "app.sql").write_text(TOP.format(random.choice(["ROW_NUMBER", "RANK"]), order, random.randint(1, 3)))
    (tmp_path / "app.yaml").write_text(TYPES)
    values = [None, *range(8)]
    events = [(n // 8 - random.randrange(7), "T", random.choice("ab"), random.choice(values), n) for n in range(300)]

    def outcome(optimising):
        outputs, too_late = with_late_rows(compile_folder(tmp_path, optimising=optimising), events, lateness=2)
        return [(output.order, output.event) for output in outputs], too_late

    rows, too_late = outcome(optimising=False)
    assert rows
    assert too_late
    assert outcome(optimising=True) == (rows, too_late)


def test_few_rows_travel_to_a_top(monkeypatch):
    taken, take = [], RankedPartitions.take
    monkeypatch.setattr(RankedPartitions, "take", lambda *arguments: taken.append(take(*arguments)))
    events = [(1, "T", "a", value, 0) for value in (5, 9, 1, 4, 7, 5, 6, 7)]
    assert run(TOP.format("RANK", "v DESC", 2), events, until=10) == [(10, "Q", "a", v, 0) for v in (9, 7, 7)]
    assert len(taken) == 4


@pytest.mark.parametrize(("now", "pairs"), [(1000, 1), (1000.000001, 0), (1001, 0)])
def test_a_late_row_finds_no_partner_whose_time_is_up(now, pairs):
    compiled = compile_sql("""CREATE STREAM Q AS SELECT a.v FROM T a JOIN U b
    ON a.k = b.k AND b.ROWTIME BETWEEN a.ROWTIME AND a.ROWTIME + INTERVAL '1000' SECOND""")
    events = [(0, "T", "a", 1, 0), (now, "U", "other", 2, 0), (5, "U", "a", 3, 0)]
    assert plain(with_late_rows(compiled, events, lateness=0)[0]) == [(1000, "Q", 1)] * pairs


def test_a_row_of_which_the_first_condition_cannot_be_worked_out_is_one_dead_letter():
    query = """CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE (
    PARTITION BY k MEASURES B.v AS v PATTERN (A B) DEFINE A AS len(repeat('x', w)) = 1)"""
    said = run(query, [(1, "T", "a", 1, 10**12), (2, "T", "a", 2, 0), (3, "T", "a", 3, 1), (4, "T", "a", 4, 0)])
    assert [output[:2] for output in said] == [(1, "dead letter"), (4, "Q")]
