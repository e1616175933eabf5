"""The benchmark's applications give the responses that it expects, and it notices when they do not."""

from collections import Counter

import pytest

from benchmarks import comparisons, inputs, report, runs


@pytest.mark.parametrize("workload", ["simple", "regions10", "complex100", "window200"])
def test_a_workload_gives_its_right_responses(workload, tmp_path, monkeypatch):
    for module in (inputs, runs):
        monkeypatch.setattr(module, "BUILD", tmp_path)
    runs.from_file(workload, 3000)
    assert len(inputs.right_answers(workload, 3000)) > 10


@pytest.mark.parametrize(("seen", "fault"), [("a", "1 missing"), ("abc", "1 wrong"), ("abb", "1 repeated")])
def test_any_other_responses_fail_the_run(seen, fault):
    with pytest.raises(runs.WrongResponses, match=fault):
        runs.judge("a run", Counter((name, 0) for name in seen), {("a", 0), ("b", 0)})


def test_a_ratio_is_not_moved_by_cores_that_slow_down_between_comparisons(monkeypatch):
    slowness = 1

    def reading(cluster, engine, workload, count):
        seconds = count * slowness * (3 if workload == "deadline-avro" else 2) / 1e6
        return runs.Reading(count, seconds, seconds, count)

    monkeypatch.setattr(runs, "through_kafka", reading)
    bench = comparisons.Bench(None, scale=1, peers=False)
    assert list(comparisons.deadline(bench)) == []
    slowness = 2
    assert [figure.value for figure in comparisons.avro(bench)] == [pytest.approx(1.5)]


@pytest.mark.parametrize(
    ("values", "row"),
    [
        ([1.4], "| cost | 1.40 | at most 1.3 | **missed** |"),
        ([2.9, 1.0, 1.2], "| cost | 1.20 (1.00 to 2.90) | at most 1.3 | met |"),
        ([1.4, 0.1, 1.5], "| cost | 1.40 (0.10 to 1.50) | at most 1.3 | **missed** |"),
    ],
)
def test_a_target_is_judged_by_the_median_of_its_rounds(values, row):
    assert list(report.figure_table([comparisons.Figure("cost", value, most=1.3) for value in values]))[1:] == [row]
