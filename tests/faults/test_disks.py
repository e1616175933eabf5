"""Each fault of a disk, on purpose and under traffic. `make faults` runs them."""

from functools import partial

import pytest

from tests.faults import disk_kinds
from tests.faults.run import own_cluster
from tests.faults.trial import ROLES, Trial, with_every_state

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1800)]


def test_no_fault_of_a_disk_changes_a_response(tmp_path):
    faults = [partial(disk_kinds.kill_in_flush, step=step) for step in disk_kinds.FLUSH_STEPS]
    for fault in (disk_kinds.damage_disk, disk_kinds.lose_disk):
        faults += [partial(fault, is_running=True), partial(fault, is_running=False)]
    faults += [disk_kinds.fill_disk, disk_kinds.stale_disk]
    settings = {"session": 3, "partitions": 2, "app": with_every_state(tmp_path), "EVICTING": "1"}
    with own_cluster(tmp_path) as cluster, Trial(cluster.address, tmp_path, cluster=cluster, **settings) as trial:
        trial.start(*ROLES, "rules")
        for fault in faults:
            trial.recover()
            assert fault(trial), fault
        trial.recover()
        trial.start(disk_of=trial.pick()).ready()
        trial.recover()
        verdict = trial.verdict()
        assert verdict.holds, verdict
        logs = "".join(worker.log for worker in trial.service.workers)
        assert "is damaged" in logs and "Traceback" not in logs
