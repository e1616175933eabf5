"""Kafka records, as far as formats need to know them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

Headers: TypeAlias = list[tuple[str, bytes]]
# Marks a record that holds an envelope whatever its source reads; its value is the version of that form.
ENVELOPE_HEADER = "rejoinder-envelope"
# Marks a dead letter that was sent again. Its value is `application/source`, and all other sources skip the record.
ONLY_FOR_HEADER = "rejoinder-only-for"


class Unavailable(Exception):
    """The Schema Registry gives no usable answer. No record is at fault, so try the same ones again later."""


class Refusal(Unavailable):
    """The registry's answer is no, and will be until somebody acts."""


class Message(Protocol):
    """`confluent_kafka.Message` fits this."""

    def value(self) -> Any: ...
    def key(self) -> Any: ...
    def headers(self) -> Any: ...
    def offset(self) -> Any: ...
    def timestamp(self) -> tuple[int, int]: ...


@dataclass(slots=True)
class PlainMessage:
    """A message that did not come from a consumer."""

    data: bytes | None
    key_data: bytes | None = None
    header_list: Headers | None = None
    position: int = 0
    milliseconds: int | None = None

    def value(self) -> bytes | None:
        return self.data

    def key(self) -> bytes | None:
        return self.key_data

    def headers(self) -> Headers | None:
        return self.header_list

    def offset(self) -> int:
        return self.position

    def timestamp(self) -> tuple[int, int]:
        return (0, -1) if self.milliseconds is None else (1, self.milliseconds)


def headers_of(message: Message) -> dict[str, bytes]:
    """The last header of each name."""
    try:
        headers = message.headers() or ()
    except (UnicodeError, SystemError):  # the client cannot give a name that is not UTF-8
        return {}
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return {name: value.encode() if isinstance(value, str) else value for name, value in pairs if value is not None}
