"""Who may write for a task, and so whom its next owner must fence.

The tasks of a worker's role share a transactional id, so the id does not follow from the task. Instead, a writer puts a
claim into the task's changelog partition, outside any transaction:

1. It claims only after it has begun to use its id, so a fence that follows the claim shuts it out.
2. It restores only when each claim before its own is withdrawn, or its writer is fenced.
3. A claim is withdrawn only when its writer can commit nothing more for the task.
4. When the way is clear it repeats its claim. Until it has read that back, it gives way to any later claim.

Of two that claim at once, the later one therefore restores all that the earlier one will ever commit. The fourth rule
is for local copies. An owner does not read its changelog, so its copy skips the claims made while it still commits.
"""

import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rejoinder.cluster.checkpoint import TIMEOUT, StartAgain, fence
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import ASIDE, Aside
from rejoinder.cluster.topics import Topics
from rejoinder.kernel.batches import Incompatible

_CLAIM = ASIDE + b"claim "
# The first release has an id for each task, and makes no claims. It refuses a changelog that has a row like these.
_RELEASE_IS_FENCED = ASIDE + b"0.1.0 is fenced"


class Claimant(msgspec.Struct, frozen=True):
    id: str  # its transactional id
    generation: int  # each producer that takes the id has a higher one
    worker: str  # as its beats name it. It only tells whether waiting for this claimant is of any use


class Claim(NamedTuple):
    partition: int
    key: bytes
    value: bytes
    offset: int


class Claims:
    """Those of one changelog. Its methods block, and raise KafkaException. Threads may share it."""

    def __init__(self, settings: KafkaSettings, topics: Topics, role: str) -> None:
        self.settings = settings
        self.group, self.changelog = topics.members(role), topics.changelog(role)
        self.is_known_to_release = self.group == topics.group(role)  # it knows of no rescale
        self._producer: Producer | None = None
        self._fenced: dict[str, int] = {}  # by id: the last generation that is known to be shut out
        self._standing: set[bytes] = set()  # the keys of its claims that are not withdrawn
        self._connecting, self._fencing, self._withdrawing = Lock(), Lock(), Lock()

    def make(self, partition: int, claimant: Claimant) -> Claim:
        key, value = _CLAIM + uuid.uuid4().hex.encode(), msgspec.json.encode(claimant)
        claim = Claim(partition, key, value, self.write(partition, key, value))
        self._standing.add(key)
        return claim

    def repeat(self, claim: Claim) -> int:
        with self._withdrawing:
            if claim.key not in self._standing:
                raise StartAgain("its claim is withdrawn")
            return self.write(claim.partition, claim.key, claim.value)

    def withdraw(self, claim: Claim) -> None:
        with self._withdrawing:
            self._standing.discard(claim.key)
        self.write(claim.partition, claim.key, None)

    def is_fenced(self, claimant: Claimant) -> bool:
        return claimant.generation <= self._fenced.get(claimant.id, -1)

    def note_fenced(self, transactional_id: str, generation: int) -> None:
        self._fenced[transactional_id] = max(generation, self._fenced.get(transactional_id, -1))

    def fence(self, claimant: Claimant) -> None:
        """Once for all its tasks, since another fence would hit the claimant's next producer."""
        with self._fencing:
            if not self.is_fenced(claimant):
                fence(self.settings, claimant.id, self.changelog)
                self.note_fenced(claimant.id, claimant.generation)

    def write(self, partition: int, key: bytes, value: bytes | None) -> int:
        """Returns the record's offset."""
        written = Future[int]()

        def report(error: KafkaError | None, message: Message) -> None:
            if error:
                reason = f"cannot write to {self.changelog}: {error.str()}"
                written.set_exception(KafkaException(KafkaError(error.code(), reason)))
            else:
                written.set_result(message.offset() or 0)

        producer = self.connect()
        try:
            producer.produce(self.changelog, value, key, partition, on_delivery=report)
            while not written.done():
                producer.poll(0.005)
            return written.result()
        except KafkaException:
            self._producer = None
            raise

    def connect(self) -> Producer:
        """The first record may otherwise wait 500 ms for the producer's id."""
        with self._connecting:
            if (producer := self._producer) is None:
                options = {
                    "enable.idempotence": True,  # a claim that was written twice would have two places in the order
                    "linger.ms": 0,
                    "retry.backoff.ms": 10,
                    "message.timeout.ms": TIMEOUT * 1000,
                    "topic.metadata.propagation.max.ms": 2000,
                    "log.queue": True,
                }
                producer = Producer(self.settings.for_librdkafka() | options)
                producer.list_topics(self.changelog, TIMEOUT)
                self._producer = producer
            return producer


class Succession:
    """Clears the way for one claim, while its changelog is read."""

    def __init__(self, claims: Claims, own: Claim, is_alive: Callable[[str], bool]) -> None:
        """`is_alive` is asked about a worker."""
        self._claims, self._own, self._is_alive = claims, own, is_alive
        self._patient_until = time.monotonic() + claims.settings.session_timeout
        self._release_may_write = claims.is_known_to_release
        self._repeated_at: int | None = None

    def is_clear(self, asides: Mapping[bytes, Aside], reached: int) -> bool:
        """Whether nobody who came before can commit any more. The changelog is read as far as `reached`.

        An open transaction may hide the rest. The claim of its writer lies before it, and the fence ends it.
        """
        others = (aside for key, aside in asides.items() if key.startswith(_CLAIM) and key != self._own.key)
        later = (_claimant(aside.value) for aside in others if aside.offset > self._own.offset)
        if not all(map(self._claims.is_fenced, later)):
            raise StartAgain("another worker has claimed it since")
        if self._repeated_at is None and self._are_earlier_ones_out(asides, reached):
            self._repeated_at = self._claims.repeat(self._own)
        return self._repeated_at is not None and reached > self._repeated_at

    def _are_earlier_ones_out(self, asides: Mapping[bytes, Aside], reached: int) -> bool:
        claims, partition = self._claims, self._own.partition
        if self._release_may_write and _RELEASE_IS_FENCED not in asides:
            fence(claims.settings, f"{claims.group}.{partition}", claims.changelog)
            claims.write(partition, _RELEASE_IS_FENCED, b"true")
            self._release_may_write = False
        earlier = {
            key: _claimant(aside.value)
            for key, aside in asides.items()
            if key.startswith(_CLAIM) and aside.offset < self._own.offset
        }
        for claimant in earlier.values():
            if not claims.is_fenced(claimant) and not self._may_withdraw(claimant):
                claims.fence(claimant)
        if reached <= self._own.offset or not all(map(claims.is_fenced, earlier.values())):
            return False
        for key in earlier:
            claims.write(partition, key, None)
        return True

    def _may_withdraw(self, claimant: Claimant) -> bool:
        """One that lives is about to, and a fence would stop all its other tasks."""
        return self._is_alive(claimant.worker) and time.monotonic() < self._patient_until


def _claimant(value: bytes) -> Claimant:
    try:
        return msgspec.json.decode(value, type=Claimant)
    except msgspec.DecodeError as error:
        raise Incompatible(f"the changelog holds a claim that this version cannot read: {error}") from None
