from tests.kafka.conftest import brokers, deploy  # noqa: F401
