"""What the tasks of a worker share. `make tasks` measures what that saves."""

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from rejoinder.cluster.clock import wall
from rejoinder.model.times import SECOND
from tests.faults.many_tasks import most_open_files, start
from tests.kafka.service import envelope
from tests.kafka.shop import outcomes, shop

TASKS = 24


def test_many_tasks_share_their_clients_and_a_newcomer_disturbs_none_that_stay(deploy):
    service = deploy(shop(timer="1s"))
    service.create(service.source, 2)
    first = start(service, TASKS)
    assert most_open_files(first) < 450, "with a client for each task there would be over 600"
    second = start(service, TASKS).ready()
    first.until(lambda: first.metric("rejoinder_tasks") == second.metric("rejoinder_tasks") == TASKS, "a rebalance")
    service.send(*(envelope("Placed", wall() + SECOND, order=f"o{number}") for number in range(50)))
    assert outcomes(service.wait_for_responses(50)) == sorted(f"Overdue o{number}" for number in range(50))
    assert first.metric("rejoinder_take_over_seconds_count") == 2 * TASKS, first.log


def test_a_task_whose_records_are_rejected_restarts_the_others_once(deploy):
    service = deploy(shop())
    service.create(service.source, 2)
    worker = service.start("--partitions=2", "--role=sense", REJOINDER_SESSION_TIMEOUT="3").ready()
    # No dead letter has a key, and a compacted topic takes none without.
    policy = ConfigEntry("cleanup.policy", "compact", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", service.topics.dead_letters, incremental_configs=[policy])
    service.admin.incremental_alter_configs([resource])[resource].result()
    service.send("not an event", partition=0)

    def restarts():
        return sorted(worker.log.count(f"sense {number} starts again") for number in range(2))

    worker.until(lambda: restarts()[1] >= 3, "a task to fail again and again")
    service.send(envelope("Ping", wall(), order="o1"), partition=1)
    assert outcomes(service.wait_for_responses(1)) == ["Pong o1"]
    assert restarts()[0] == 1, worker.log
