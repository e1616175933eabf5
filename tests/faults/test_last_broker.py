"""While the last broker shuts down, it answers that the cluster has no brokers."""

import subprocess
import sys

import pytest
from confluent_kafka import KafkaException

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from tests.faults.run import own_cluster
from tests.sql.harness import compile_sql

pytestmark = pytest.mark.faults


def count_until_refused(address):
    topics = Topics(compile_sql("CREATE STREAM Q AS SELECT k FROM T"))
    administrator = Administrator(KafkaSettings(brokers=address), topics)
    try:
        while True:
            print(administrator.brokers(), flush=True)
    except KafkaException:
        print("refused")


@pytest.mark.timeout(300)
def test_counting_the_brokers_meanwhile_is_an_error_and_no_crash(tmp_path):
    with own_cluster(tmp_path) as cluster:
        # In another process, since librdkafka's own checks abort it.
        command = [sys.executable, "-m", "tests.faults.test_last_broker", cluster.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as counting:
            first = counting.stdout.readline()
            cluster.nodes[0].stop(patience=30)
            assert {first, *counting.stdout} == {"1\n", "refused\n"}
    assert counting.returncode == 0


if __name__ == "__main__":
    count_until_refused(sys.argv[1])
