"""A client that remembers a partition's leader is refused by it once the partition has moved to another broker."""

import pytest
from confluent_kafka import ElectionType, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from rejoinder.cluster.probe import END, Probe
from rejoinder.cluster.settings import KafkaSettings
from tests.faults.run import own_cluster
from tests.kafka.service import until

pytestmark = pytest.mark.faults


@pytest.mark.timeout(600)
def test_the_end_of_a_partition_is_found_after_its_leader_has_moved(tmp_path):
    with own_cluster(tmp_path, 3) as cluster:
        settings, place = KafkaSettings(brokers=cluster.address), ("log", 0)
        admin = AdminClient(settings.for_librdkafka())
        admin.create_topics([NewTopic("log", 1, replica_assignment=[[0, 1, 2]])])["log"].result()

        def partition():
            return admin.list_topics("log", 60).topics["log"].partitions.get(0)

        until(partition, "the topic")
        cluster.nodes[0].stop(patience=30)
        cluster.nodes[0].start()
        cluster.wait_until_up()
        until(lambda: (found := partition()) and len(found.isrs) == 3, "the copy to catch up")
        probe = Probe(settings, "test")
        assert probe.offsets([place], END) == {place: 0}
        assert partition().leader != 0
        assert not probe.saw_outage()

        admin = AdminClient(settings.for_librdkafka())
        admin.elect_leaders(ElectionType.PREFERRED, [TopicPartition(*place)]).result()
        until(lambda: probe.offsets([place], END) == {place: 0} and probe.saw_outage(), "the old leader's refusal", 30)
        assert partition().leader == 0
