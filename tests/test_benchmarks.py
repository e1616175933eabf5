"""The benchmark's applications give the responses that it expects, and it notices when they do not."""

from collections import Counter

import pytest

from benchmarks import comparisons, inputs, measuring, report, runs
from benchmarks.queries import QUERIES


@pytest.mark.parametrize("workload", ["simple", "regions10", "complex100", "window200", *QUERIES])
def test_a_workload_gives_its_right_responses(workload, tmp_path, monkeypatch):
    for module in (inputs, runs):
        monkeypatch.setattr(module, "BUILD", tmp_path)
    runs.from_file(workload, 3000)
    assert len(inputs.right_answers(workload, 3000)) > 10


@pytest.mark.parametrize(("seen", "fault"), [("a", "1 missing"), ("abc", "1 wrong"), ("abb", "1 repeated")])
def test_any_other_responses_fail_the_run(seen, fault):
    with pytest.raises(runs.WrongResponses, match=fault):
        runs.judge("a run", Counter((name, 0) for name in seen), {("a", 0), ("b", 0)})


def test_a_round_measures_a_shared_side_once_and_takes_nothing_from_the_round_before(monkeypatch):
    measured = Counter()

    def reading(cluster, engine, workload, count, listen):
        measured[workload] += 1
        seconds = 3 + count * slowness * (2 if workload == "deadline" else 8) / 1e6
        return runs.Reading(count, seconds, seconds, count, count // (100 if workload == "deadline" else 2))

    monkeypatch.setattr(runs, "through_kafka", reading)
    bench = measuring.Bench(None, scale=1, peers=False)
    for slowness in (1, 2):
        bench.begin_round()
        chosen = [comparisons.COMPARISONS[name] for name in ("formats", "deadline", "timers")]
        values = [figure.value for comparison in chosen for figure in bench.compare(comparison)]
        assert values == pytest.approx([4, 4, 4, slowness * 6 / 0.49])
    assert set(measured.values()) == {4}


@pytest.mark.parametrize(
    ("values", "row"),
    [
        ([1.4], "| cost | 1.40 | at most 1.3 | **missed** |"),
        ([-0.2], "| cost | -0.20 | at most 1.3 | **missed** |"),
        ([2.9, 1.0, 1.2], "| cost | 1.20 (1.00 to 2.90) | at most 1.3 | met |"),
        ([1.4, 0.1, 1.5], "| cost | 1.40 (0.10 to 1.50) | at most 1.3 | **missed** |"),
    ],
)
def test_a_target_is_judged_by_the_median_of_its_rounds(values, row):
    assert list(report.figure_table([measuring.Figure("cost", value, most=1.3) for value in values]))[1:] == [row]
