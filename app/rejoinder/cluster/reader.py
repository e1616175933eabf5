"""Fetches input for the tasks of one role, in batches."""

import logging
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from rejoinder.cluster.probe import Partition, new_consumer
from rejoinder.cluster.settings import KafkaSettings

log = logging.getLogger(__name__)
MOST_RECORDS = 4000
AT_ONCE = 600  # records in a batch: few enough that their events stay in the processor's cache
WAIT = 0.1  # for a first record; a change of cursors takes as long to be noticed
LONG_POLL = 500  # milliseconds. A broker answers as soon as it has a record, so only a new cursor waits for this
GATHER = 0.005  # after a first record, so that a steady trickle does not cost one batch each


@dataclass(eq=False)
class Cursor:
    """One task's place in one partition. A task that is built afresh has new cursors, so it takes no stale batch."""

    task: int
    topic: str
    partition: int
    fetched: int  # the next offset to fetch; the reader's
    source: str = ""
    topic_id: str = ""
    taken: int = field(init=False)  # the next offset to handle; the task's

    def __post_init__(self) -> None:
        self.taken = self.fetched


@dataclass
class Fetched:
    cursor: Cursor
    follows: int  # the position before it. A task checks this, so that no batch can be lost in silence
    position: int  # after it; this passes transactions' markers and aborted records too
    messages: list[Message]
    jumped: bool = False  # `follows` is no longer in the log, and `position` is now the log's beginning
    end: int | None = None  # how far the partition could be read when it was fetched, if the reader reports ends


class Fetcher:
    """Its cursors must be in different partitions. One thread may use it at a time."""

    def __init__(self, settings: KafkaSettings, group: str, topics: Collection[str], report_ends: bool) -> None:
        options = {"enable.partition.eof": report_ends, "auto.offset.reset": "error", "fetch.wait.max.ms": LONG_POLL}
        self._new_consumer = partial(new_consumer, settings, group, options)
        self._consumer = self._new_consumer()
        self._topics, self._report_ends = topics, report_ends
        self._topic_ids: dict[str, str] = {}
        self.at_once = AT_ONCE
        self._cursors: dict[Partition, Cursor] = {}
        self._complained = (0.0, 0)  # when, and of which error
        self.full_at = 0.0  # when a fetch last left records behind
        self._in_a_row = 0  # records that were all ready when they were asked for
        self._put_off: list[Message] = []  # by `fetch_ready`, since a notice among them may need the broker

    def fetch(self, cursors: Collection[Cursor]) -> list[Fetched]:
        """Blocks for up to WAIT. A cursor that is left out is paused; one that is new gets an empty batch at once."""
        if self._put_off:
            messages, self._put_off = self._put_off, []
            return self._in_batches(messages)
        if started := self._follow(cursors):
            return [Fetched(cursor, cursor.fetched, cursor.fetched, []) for cursor in started]
        messages = self._consumer.consume(self.at_once, 0)
        if len(messages) < self.at_once:
            if not messages:
                if (first := self._consumer.poll(WAIT)) is None:
                    self._note_backlog(0)
                    return []
                messages = [first]
            time.sleep(GATHER)
            messages += self._consumer.consume(MOST_RECORDS - len(messages), 0)
        self._note_backlog(len(messages))
        return self._in_batches(messages)

    def fetch_ready(self, cursors: Collection[Cursor]) -> list[Fetched]:
        """Never blocks, and gives something only under a backlog. Records cost far less if they stay on one thread.

        If it gives nothing, `fetch` must follow with the same cursors.
        """
        if not self._in_a_row or self._put_off or set(cursors) != set(self._cursors.values()):
            return []
        messages = self._consumer.consume(self.at_once, 0)
        self._note_backlog(len(messages))
        if any(map(Message.error, messages)):
            self._put_off = messages
            return []
        runs = self._by_partition(messages).items()
        return [batch for place, run in runs if (own := self._cursors.get(place)) for batch in self._cut(own, run, 0)]

    def _note_backlog(self, count: int) -> None:
        self._in_a_row = self._in_a_row + count if count >= self.at_once else 0
        if self._in_a_row >= MOST_RECORDS:
            self.full_at = time.monotonic()

    def _in_batches(self, messages: list[Message]) -> list[Fetched]:
        return [batch for place, run in self._by_partition(messages).items() for batch in self._batches(place, run)]

    def _follow(self, cursors: Collection[Cursor]) -> list[Cursor]:
        ids = {cursor.topic: cursor.topic_id for cursor in cursors}
        if any(self._topic_ids.get(topic, new) != new for topic, new in ids.items()):
            self._consumer.close()  # it remembers the leaders' epochs of the topic that is gone
            self._consumer, self._cursors = self._new_consumer(), {}
        self._topic_ids |= ids
        wanted = {(cursor.topic, cursor.partition): cursor for cursor in cursors}
        for place in [place for place, cursor in self._cursors.items() if wanted.get(place) is not cursor]:
            self._drop(place)
        started = [cursor for place, cursor in wanted.items() if place not in self._cursors]
        if started:
            self._consumer.incremental_assign([TopicPartition(c.topic, c.partition, c.fetched) for c in started])
            self._cursors = wanted
        return started

    def _drop(self, place: Partition) -> None:
        self._consumer.incremental_unassign([TopicPartition(*place)])
        del self._cursors[place]

    def _by_partition(self, messages: list[Message]) -> dict[Partition, list[Message]]:
        """Records come in long runs of one partition, so no Python code runs for each of them."""
        runs: dict[Partition, list[Message]] = {}
        topics: Iterable[tuple[str | None, Iterable[Message]]]
        topics = groupby(messages, Message.topic) if len(self._topics) > 1 else [(min(self._topics), messages)]
        for topic, of_topic in topics:
            for number, run in groupby(of_topic, Message.partition):
                runs.setdefault((topic or "", -1 if number is None else number), []).extend(run)
        return runs

    def _batches(self, place: Partition, run: list[Message]) -> list[Fetched]:
        end, out_of_range = 0, False
        if any(map(Message.error, run)):
            end, out_of_range = self._notices(place, run)
            run = [message for message in run if not message.error()]
        if not (cursor := self._cursors.get(place)):
            return []
        return self._cut(cursor, run, end) + (self._jump(cursor) if out_of_range else [])

    def _notices(self, place: Partition, run: list[Message]) -> tuple[int, bool]:
        """The end that the client has come to, or 0; and whether the position is no longer in the log."""
        end, out_of_range = 0, False
        for message in run:
            if not (error := message.error()):
                continue
            if error.code() == KafkaError._PARTITION_EOF:
                end = message.offset() or 0
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                out_of_range = True
            else:
                self._complain(place, error)
        return end, out_of_range

    def _cut(self, cursor: Cursor, run: list[Message], end: int) -> list[Fetched]:
        batches, log_end = [], self._log_end((cursor.topic, cursor.partition))
        for start in range(0, len(run) or 1, self.at_once):
            part, is_last = run[start : start + self.at_once], start + self.at_once >= len(run)
            position = max(end if is_last else 0, (part[-1].offset() or 0) + 1 if part else 0)
            # An open transaction hides the log's end. Its reader must hear of that, even if no record is new.
            is_blocked = log_end is not None and cursor.fetched <= position == end < log_end
            if position > cursor.fetched or (is_blocked and end):
                batches.append(Fetched(cursor, cursor.fetched, position, part, end=end if is_blocked else log_end))
                cursor.fetched = position
        return batches

    def _log_end(self, place: Partition) -> int | None:
        """It comes with every answer to a fetch, so this asks no broker."""
        if not self._report_ends:
            return None
        return int(self._consumer.get_watermark_offsets(TopicPartition(*place), cached=True)[1])

    def _jump(self, cursor: Cursor) -> list[Fetched]:
        """Fetching has stopped. The next `fetch` starts it again: at the beginning, if the position really is gone."""
        self._drop((cursor.topic, cursor.partition))
        try:
            low, high = self._consumer.get_watermark_offsets(TopicPartition(cursor.topic, cursor.partition), 5)
        except KafkaException:
            return []
        if low <= cursor.fetched <= high:
            return []
        follows, cursor.fetched = cursor.fetched, low
        return [Fetched(cursor, follows, low, [], jumped=True)]

    def _complain(self, place: Partition, error: KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        if self._complained[1] != error.code() or time.monotonic() - self._complained[0] > 60:
            self._complained = time.monotonic(), error.code()
            log.error("cannot read %s[%d]: %s", *place, error.str())
