from tests.kafka.conftest import brokers, deploy

__all__ = ["brokers", "deploy"]
