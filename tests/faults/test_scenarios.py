"""Faults that take too long for every change, each on purpose and under traffic. `make faults` runs them."""

import signal
import time

import psutil
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from rejoinder.cluster.probe import BEGINNING
from tests.faults import kinds
from tests.faults.run import own_cluster
from tests.faults.trial import ROLES, Trial
from tests.kafka.service import until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1800)]
OUTAGE = 150  # seconds; longer than every timeout of the worker


@pytest.fixture
def trial(request, tmp_path):
    """Whatever a test does to it, the verdict must hold in the end."""
    nodes = getattr(request, "param", 1)
    with (
        own_cluster(tmp_path, nodes, log_cleaner_backoff_ms=500) as cluster,
        Trial(cluster.address, tmp_path, cluster=cluster, session=3, partitions=2) as trial,
    ):
        failures = request.session.testsfailed
        yield trial
        if request.session.testsfailed > failures:
            return
        verdict = trial.verdict()
        assert verdict.holds, verdict
        assert not [worker.folder for worker in trial.service.workers if "Traceback" in worker.log]


@pytest.mark.parametrize("role", ROLES)
def test_kill_at_each_step_of_a_checkpoint(trial, role):
    trial.start(*(other for other in ROLES if other != role))
    worker = trial.start(role)
    for step in kinds.STEPS:
        trial.recover()
        assert kinds.kill_in_checkpoint(trial, step, role, worker)
        worker = trial.service.workers[-1]


def test_kill_at_each_step_of_a_warm_deploy(trial):
    trial.start()
    for step in kinds.WARMING_STEPS:
        trial.recover()
        kinds.deploy_warm(trial, kill_at=step)


def test_freeze_at_each_step_of_a_checkpoint(trial):
    worker, _ = trial.start(), trial.start()
    for step in kinds.STEPS:
        trial.recover()
        worker.until(lambda: worker.metric("rejoinder_tasks") == 3, "its share")
        assert kinds.freeze_in_checkpoint(trial, step, "", worker)


@pytest.mark.parametrize("step", kinds.TAKE_OVER_STEPS)
def test_partitions_move_away_and_back_during_a_take_over(trial, step):
    first = trial.start().ready()
    trial.recover()
    slow = trial.start(TRAP=f"{step} 8")
    slow.until(lambda: "TRAP" in slow.log, "a take-over")
    third = trial.start().ready()
    time.sleep(8)
    for worker in (slow, third):
        trial.dismiss(worker)
    first.until(lambda: first.metric("rejoinder_tasks") == 6, "all partitions to be back")


def test_a_standby_dies_at_each_step_of_its_take_over(trial):
    trial.start(), trial.start()
    for step in kinds.TAKE_OVER_STEPS:
        trial.recover()
        until(lambda: all(len(worker.standbys()) == len(worker.tasks()) == 3 for worker in trial.workers), "standbys")
        assert "standby" in kinds.kill_standby_in_take_over(trial, step)


def test_sigterm_at_any_moment(trial):
    for pause in (0.3, 0.6, 1, 1.5, 2, 2.5, 3, 4, 5, 7):
        worker = trial.start()
        time.sleep(pause)
        trial.dismiss(worker)
    trial.start()


def test_an_outage_of_minutes_also_at_start_up(trial):
    (node,), running, stopping = trial.cluster.nodes, trial.start(), trial.start()
    trial.recover()
    node.stop(patience=0)
    starting = trial.start()
    time.sleep(OUTAGE / 2)
    trial.dismiss(stopping)
    time.sleep(OUTAGE / 2)
    for worker in (running, starting):
        assert (worker.get("/livez"), worker.get("/readyz")[0]) == ((200, "ok\n"), 503)
        assert worker.log.count("cannot reach Kafka") == 1
    node.start()
    trial.recover()
    for worker in (running, starting):
        worker.until(lambda: worker.metric("rejoinder_tasks") == 3, "its share")  # noqa: B023
    # A commit that the outage catches between two requests does hang, since the client has no timeout there.
    _, back, since = running.log.partition("Kafka answers again")
    assert back and "has hung" not in since


def test_a_broker_that_is_frozen_stalls_commits_and_nothing_else(trial):
    trial.start()
    trial.recover()
    broker = psutil.Process(trial.cluster.nodes[0].pid)
    broker.send_signal(signal.SIGSTOP)
    try:
        time.sleep(45)
    finally:
        broker.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("trial", [3], indirect=True)
def test_the_leader_and_the_coordinators_are_lost_in_a_cluster_of_three(trial):
    trial.start(), trial.start()
    for topic in ("__transaction_state", "__consumer_offsets", trial.service.topics.changelog("tracking")):
        trial.recover()
        leader = trial.service.admin.list_topics(topic, 60).topics[topic].partitions[0].leader
        kinds.restart_broker(trial, trial.cluster.nodes[leader], clean=False)


def test_a_restore_from_a_compacted_changelog(trial):
    service, worker = trial.service, trial.start().ready()
    eager = {"segment.ms": "1000", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "5000"}
    entries = [ConfigEntry(*entry, incremental_operation=AlterConfigOpType.SET) for entry in eager.items()]
    changelogs = [service.topics.changelog(role) for role in ROLES]
    resources = [ConfigResource("topic", topic, incremental_configs=entries) for topic in changelogs]
    for done in service.admin.incremental_alter_configs(resources).values():
        done.result()

    def compacted(topic):
        return min(record.offset() for record in service.records(topic)) > 0

    for step in ("outputs", "written", "committed"):
        time.sleep(15)
        until(lambda: all(map(compacted, changelogs)), "the first records to be compacted away")
        assert kinds.kill_in_checkpoint(trial, step, "tracking", worker)
        worker = service.workers[-1].ready()
    inboxes = [(service.topics.inbox("tracking"), number) for number in range(2)]
    assert all(service.probe.offsets(inboxes, BEGINNING).values()), "inboxes are trimmed"
