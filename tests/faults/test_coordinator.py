"""A checkpoint outlives the broker that coordinated its group, as in a rolling restart of Kafka."""

import threading
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from rejoinder.cluster.checkpoint import Transactions, Writes
from rejoinder.cluster.probe import new_consumer
from rejoinder.cluster.settings import KafkaSettings
from tests.faults.run import own_cluster
from tests.kafka.service import until

pytestmark = pytest.mark.faults


@pytest.mark.timeout(600)
def test_offsets_reach_the_new_coordinator_after_the_old_one_is_forgotten(tmp_path):
    with own_cluster(tmp_path, 3) as cluster:
        settings = KafkaSettings(brokers=cluster.address)
        admin, consumer = AdminClient(settings.for_librdkafka()), new_consumer(settings, "group")
        admin.create_topics([NewTopic("log", 1)])["log"].result()

        def committed():
            return consumer.committed([TopicPartition("log", 0)], 60)[0].offset

        def commit(*offsets):
            writes = Writes(
                "log", 0, [], [(b"row", b"value")], [TopicPartition("log", 0, offset) for offset in offsets]
            )
            transactions.commit([writes], consumer.consumer_group_metadata())

        assert committed() < 0
        transactions = Transactions(settings, "group.0", 2**16)
        transactions.fence()
        commit(1)
        coordinator = admin.list_topics("__consumer_offsets", 60).topics["__consumer_offsets"].partitions[0].leader
        cluster.nodes[coordinator].stop(patience=30)
        for _ in range(20):  # the client drops the broker, and its other connections settle
            commit()
            time.sleep(0.5)
        transactions.connect(["log"])
        thread = threading.Thread(target=commit, args=[2], daemon=True)  # without the remedy it never ends
        thread.start()
        until(lambda: not thread.is_alive(), "the commit", 60)
        until(lambda: committed() == 2, "the offset")
