"""The short form of the fault run, and proof that it can fail. `make faults` runs the long form."""

import pytest

from tests.faults import kinds
from tests.faults.trial import Trial, shortest_session


def test_kills_in_a_checkpoint_a_frozen_worker_and_a_rebalance_lose_and_repeat_nothing(brokers, tmp_path):
    with Trial(brokers, tmp_path, session=shortest_session(brokers), partitions=2) as trial:
        first = trial.start().ready()
        trial.recover()
        second = trial.start().ready()
        first.until(lambda: first.metric("rejoinder_tasks") == second.metric("rejoinder_tasks") == 3, "a rebalance")
        restored = first.metric("rejoinder_take_over_seconds_count") - first.metric("rejoinder_task_restarts_total")
        assert restored <= 6, "partitions that stayed were restored again"
        assert kinds.freeze_in_checkpoint(trial, "begin", "tracking")
        for step, role in zip(kinds.STEPS, ("care", "sense", "tracking", "sense", "tracking"), strict=True):
            assert kinds.kill_in_checkpoint(trial, step, role, next(iter(trial.workers)))
        verdict = trial.verdict()
        assert verdict.holds, verdict
        assert {r["type"] for r in trial.service.responses()} == {"Large", "Arrived", "Overdue", "Repeated", "Grumpy"}


@pytest.mark.parametrize(
    ("sabotage", "fault", "step"),
    [("fencing", kinds.freeze_in_checkpoint, "begin"), ("transaction", kinds.kill_in_checkpoint, "outputs")],
)
def test_without_a_safeguard_the_same_faults_repeat_responses(brokers, tmp_path, sabotage, fault, step):
    with Trial(brokers, tmp_path, session=shortest_session(brokers), partitions=1, SABOTAGE=sabotage) as trial:
        worker = trial.start()
        trial.recover()
        assert fault(trial, step, "sense", worker)
        trial.wait_for_repeats()
        verdict = trial.verdict(timeout=0)
        assert verdict.repeated and not verdict.holds
