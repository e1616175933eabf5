"""The two errors of the client. No error of a library gets past it."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaException

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import describe
from rejoinder.formats.messages import Unavailable
from rejoinder.model.problems import InvalidApplication, Mistake
from rejoinder.model.values import BadValue


class ClientError(Exception):
    """The application does not load, or Kafka or the Schema Registry cannot be used."""


class InvalidEvent(ClientError, ValueError):
    """The event does not fit the application. Nothing was sent."""


@contextmanager
def client_errors() -> Iterator[None]:
    try:
        yield
    except BadValue as error:
        raise InvalidEvent(str(error)) from None
    except (CannotRun, Unavailable, InvalidApplication, Mistake) as error:
        raise ClientError(str(error)) from None
    except KafkaException as error:
        raise ClientError(f"Kafka says: {describe(error)}") from None
