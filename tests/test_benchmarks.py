"""The benchmark's applications give the responses that it expects, and it notices when they do not."""

from collections import Counter

import pytest

from benchmarks import inputs, runs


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
