"""Writes a running task's changes to its local copy, now and then, once Kafka has committed them."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from confluent_kafka import KafkaException

from rejoinder.cluster.catalogue import Catalogue
from rejoinder.cluster.local_copy import LocalCopy


class Flushing:
    def __init__(self, copy: LocalCopy, partition: int, catalogue: Catalogue) -> None:
        self._copy, self._partition, self._catalogue = copy, partition, catalogue
        self._is_sealed = self._is_behind = False

    def note_checkpoint(self, is_last: bool) -> None:
        """Before the task goes on. Raises DiskDamaged, or CannotRun if the disk is full."""
        copy = self._copy
        copy.check()
        is_due = copy.is_flush_due() or is_last
        self._is_behind = is_due and bool(copy.flushing and not copy.flushing.done())
        self._is_sealed = is_due and not self._is_behind
        if self._is_sealed:
            copy.seal()

    @asynccontextmanager
    async def around_commit(self) -> AsyncIterator[None]:
        """The changelog's end is asked for beforehand. Afterwards it could lie beyond what a successor has written."""
        copy, position, asked_at = self._copy, None, time.time()
        if self._is_sealed:
            with suppress(KafkaException):  # the next flush then takes these changes too
                position = await asyncio.to_thread(self._catalogue.end_of, copy.facts.topic, self._partition)
        yield
        if position is not None:
            copy.flush_soon(position, asked_at)
        elif self._is_behind and copy.flushing:
            await asyncio.shield(asyncio.wrap_future(copy.flushing))  # so that a slow disk does not fill memory
