"""The few clients with which the tasks of one role restore, however many they are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import TableReader

AT_ONCE = 4  # restores; more would not be faster, since one core applies the rows


class Readers:
    def __init__(self, settings: KafkaSettings, group: str) -> None:
        self._settings, self._group = settings, group
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._spare: list[TableReader] = []
        self._borrowers = 0  # with those that wait

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[TableReader]:
        """After an exception a thread may still be using it, so it is left to end with that thread."""
        self._borrowers += 1
        try:
            async with self._turns:
                reader = self._spare.pop() if self._spare else TableReader(self._settings, self._group)
                yield reader
                self._spare.append(reader)
        finally:
            self._borrowers -= 1
            while self._spare and not self._borrowers:
                asyncio.get_running_loop().run_in_executor(None, self._spare.pop().close)
