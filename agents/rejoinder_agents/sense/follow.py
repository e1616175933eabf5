"""`file` sources: copies a log's lines to its source's topic, each exactly once."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec
from confluent_kafka import KafkaException

from rejoinder.adapters.log_files import Line, LogFile, Position
from rejoinder.adapters.sending import folder_of
from rejoinder.cluster.checkpoint import Outbound, Transactions, Writes
from rejoinder.cluster.clock import wall
from rejoinder.cluster.dead_letters import DeadLetter, size_of
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import describe
from rejoinder.cluster.table import read_table
from rejoinder.formats.limits import MOST_BYTES
from rejoinder.model.channels import Source
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment

log = logging.getLogger(__name__)
FORMAT = 1  # of the stored position
PARTITION = 0  # all lines go there, and so keep their order
LOOK_EVERY = 0.1  # seconds
_ROW = b"position"


class Follower:
    """It works in the worker whose sense task reads the lines, which can so tell a backlog in the file from quiet."""

    def __init__(self, deployment: Deployment, source: Source) -> None:
        assert source.file
        self._deployment, self._source, self._topic = deployment, source, deployment.topics.sources[source.name]
        self._path = folder_of(deployment.compiled.application) / Path(source.file.resolve()).expanduser()
        self._trouble = ""
        self.read_until: int | None = None  # a wall time: all that the file held then is in the topic

    async def run(self, owner: Callable[[], object]) -> None:
        """`owner` gives the runner of that sense task, or None while another worker has it."""
        while True:
            if runner := owner():
                try:
                    await self._follow(lambda: owner() is runner)
                except KafkaException as error:
                    log.warning("%s is read again from its last checkpoint: %s", self._source.file, describe(error))
                    await asyncio.sleep(self._deployment.settings.session_timeout / 3)
                    await self._deployment.outage.up.wait()
                finally:
                    self.read_until = None
            await asyncio.sleep(LOOK_EVERY)

    async def _follow(self, is_ours: Callable[[], bool]) -> None:
        transactions, file, limits = await asyncio.to_thread(self._restore)
        with closing(file):
            saved = file.position
            while is_ours():
                began, lines = wall(), await asyncio.to_thread(self._read, file)
                if lines or file.position != saved:
                    saved, records = file.position, [self._record(line, limits) for line in lines]
                    await asyncio.to_thread(self._commit, transactions, records, saved)
                    metrics.count_dead_letters("sense", sum(record.topic != self._topic for record in records))
                if not lines:
                    self.read_until = began
                    await asyncio.sleep(LOOK_EVERY)

    def _restore(self) -> tuple[Transactions, LogFile, dict[str, int]]:
        settings, topics = self._deployment.settings, self._deployment.topics
        changelog, group = topics.file_positions[self._source.name], topics.group(f"{self._source.name}.file")
        limits = self._deployment.administrator.size_limits([self._topic, topics.dead_letters])
        transactions = Transactions(settings, f"{group}.0", min(limits.values()) // 2)
        transactions.connect([changelog, *limits])
        transactions.fence()
        file = LogFile(self._path, Position(), MOST_BYTES, lambda what: log.warning("%s %s", self._source.file, what))
        if row := read_table(settings, group, changelog, 0).get(_ROW):
            saved = msgspec.json.decode(row)
            if saved["format"] != FORMAT:
                raise CannotRun(f"{changelog} was written by a later version of Rejoinder")
            file.position = Position(saved["offset"], saved["fingerprint"], saved["since"])
        else:
            try:
                file.begin(at_end=self._source.start == "latest")
            except OSError as error:
                raise CannotRun(f"cannot read {self._source.file}: {error.strerror}") from None
            self._commit(transactions, [], file.position)
        return transactions, file, limits

    def _read(self, file: LogFile) -> list[Line]:
        try:
            lines, trouble = file.read(), ""
        except OSError as error:
            lines, trouble = [], error.strerror or "it is not a regular file"
        if trouble and trouble != self._trouble:
            log.warning("cannot read %s: %s; waiting for it", self._source.file, trouble.lower())
        self._trouble = trouble
        return lines

    def _record(self, line: Line, limits: dict[str, int]) -> Outbound:
        record = Outbound(self._topic, PARTITION, None, line.text)
        if len(line.text) <= MOST_BYTES and size_of(record) <= limits[self._topic]:
            return record
        origin = {"source": self._source.name, "file": self._source.file, "offset": line.offset}
        letter = DeadLetter(
            f"the line has {line.size:,} bytes, which is too many for a record", origin, value=line.text
        )
        topic = self._deployment.topics.dead_letters
        return letter.record(topic, 0, limits[topic])

    def _commit(self, transactions: Transactions, records: list[Outbound], position: Position) -> None:
        changelog = self._deployment.topics.file_positions[self._source.name]
        row = msgspec.json.encode({"format": FORMAT, **position._asdict()})
        transactions.commit([Writes(changelog, 0, records, [(_ROW, row)])], None)
