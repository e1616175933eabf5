"""A real Kafka for the whole test run. Tests elsewhere can import these fixtures by name."""

import os

import pytest

from tests.kafka.keeper import shared_broker


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    """The address of a broker. With none to be had the tests fail, and say what to install."""
    if given := os.environ.get("REJOINDER_TEST_BROKERS"):
        return given
    folder, owner = tmp_path_factory.getbasetemp(), os.getpid()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder, owner = folder.parent, os.getppid()
    answer = shared_broker(folder / "broker", owner)
    if answer.startswith("error: "):
        pytest.fail(answer, pytrace=False)
    return answer


@pytest.fixture
def deploy(brokers, tmp_path):
    """Makes a Service. Its workers and topics go with the test, whose report shows their logs if it fails."""
    from tests.kafka.service import Service

    services = []

    def make(app):
        services.append(Service(brokers, tmp_path, app))
        return services[-1]

    yield make
    for service in services:
        service.close()
        for worker in service.workers:
            print(f"--- {worker.folder.name}\n{worker.log}")
