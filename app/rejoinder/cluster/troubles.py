"""What is wrong, in words for an operator. Each trouble goes to the log, to a metric, and through Kafka to `status`.

They share `<name>.progress` with the tasks' reports, under keys that no role can have.
"""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec

from rejoinder.cluster.checkpoint import Outbound
from rejoinder.cluster.clock import wall
from rejoinder.model.times import SECOND

REPEAT = 5  # seconds after which a worker says again what is still wrong
_FORGOTTEN = 4 * REPEAT * SECOND  # a worker that has been silent for so long is gone
_PRESENT, _LOSS, ENDED = b"!troubles/", b"!loss/", b"!ended"
_LONGEST_CAUSE = 1000


class Trouble(msgspec.Struct, frozen=True):
    kind: str  # docs/operations.md lists them
    subject: str  # a topic, sink, rule, task or version
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.remedy}"


class _Said(msgspec.Struct):
    time: int  # by the wall clock
    troubles: list[Trouble]


def present_key() -> bytes:
    """A new one, for one worker."""
    return _PRESENT + uuid.uuid4().hex.encode()


def is_about_the_present(key: bytes) -> bool:
    return key.startswith(_PRESENT)


def loss_key(kind: str, subject: str) -> bytes:
    return _LOSS + f"{kind}/{subject}".encode(errors="replace")


def loss_record(progress: str, loss: Trouble) -> Outbound:
    """For the checkpoint that accepts the loss. It replaces the last one of its kind and subject."""
    brief = msgspec.structs.replace(loss, cause=loss.cause[:_LONGEST_CAUSE].encode(errors="replace").decode())
    return Outbound(progress, 0, loss_key(loss.kind, loss.subject), encode([brief]))


def encode(troubles: Iterable[Trouble]) -> bytes:
    return msgspec.json.encode(_Said(wall(), list(troubles)))


class Heard(NamedTuple):
    present: list[Trouble]
    losses: dict[Trouble, int]  # with the wall time of each
    last_words: dict[Trouble, int]  # of the last worker that ended with an error


def heard_in(rows: Mapping[bytes, bytes]) -> Heard:
    """`rows` are those of the progress topic."""
    heard = Heard([], {}, {})
    for key, value in sorted(rows.items()):
        with suppress(msgspec.DecodeError):
            said = msgspec.json.decode(value, type=_Said)
            if key.startswith(_LOSS):
                heard.losses.update(dict.fromkeys(said.troubles, said.time))
            elif key == ENDED:
                heard.last_words.update(dict.fromkeys(said.troubles, said.time))
            elif wall() - said.time < _FORGOTTEN:
                heard.present.extend(said.troubles)
    return heard
