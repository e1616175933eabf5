"""Every kind of state goes from 4 tasks to 7 to 2, under traffic and faults."""

import time

import pytest

from tests.faults import kinds
from tests.faults.trial import Trial, shortest_session, with_every_state
from tests.kafka.conftest import brokers  # noqa: F401
from tests.kafka.service import until


def rescale_through(brokers, folder, faults):  # noqa: F811
    session = shortest_session(brokers)
    with Trial(brokers, folder, session=session, app=with_every_state(folder)) as trial:
        trial.start()
        trial.start()
        trial.recover()
        time.sleep(5)  # 25 s of event time, for the first timers
        for partitions, step in faults:
            assert trial.service.cli("rescale", "--partitions", partitions, "--yes", "--wait", 0).returncode == 0
            if step == "freeze":
                kinds.freeze(trial)
            else:
                worker = trial.pick()
                assert trial.trap(worker, f"{step} SIGKILL", 100)
                worker.wait()
                trial.start()
                del trial.workers[worker]
            until(lambda: trial.service.epoch().partitions == partitions, "the rescale", 200)  # noqa: B023
            trial.recover()
        verdict = trial.verdict()
        assert verdict.holds, verdict
        sinks = trial.service.compiled.program.sinks.values()
        assert {response["type"] for response in trial.service.responses()} == {k.name for s in sinks for k in s.types}
        assert not [worker.folder for worker in trial.service.workers if "Traceback" in worker.log]


@pytest.mark.faults
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("steps", [("begin", "outputs"), ("written", "committed"), ("freeze", "freeze")], ids="-".join)
def test_every_kind_of_state_goes_from_four_tasks_to_seven_to_two(brokers, tmp_path, steps):  # noqa: F811
    rescale_through(brokers, tmp_path, zip((7, 2), steps, strict=True))
