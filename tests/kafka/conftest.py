"""A real Kafka for the whole test session. Tests elsewhere can import these fixtures by name."""

import pytest

from rejoinder_agents.errors import CannotRun
from rejoinder_agents.local_kafka.choice import local_kafka
from tests.kafka.service import Service


@pytest.fixture(scope="session")
def brokers():
    """The address of a broker. With none to be had the tests fail, and say what to install."""
    try:
        with local_kafka() as address:
            yield address
    except CannotRun as error:
        pytest.fail(str(error), pytrace=False)


@pytest.fixture
def deploy(brokers, tmp_path):
    """Makes a Service. Its workers and topics go with the test, whose report shows their logs if it fails."""
    services = []

    def make(app):
        services.append(Service(brokers, tmp_path, app))
        return services[-1]

    yield make
    for service in services:
        service.close()
        for worker in service.workers:
            print(f"--- {worker.folder.name}\n{worker.log}")
