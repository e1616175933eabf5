"""Files are read in blocks of events, so that the work for each event stays small."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.mapping import Record, make_event
from rejoinder.formats.time_context import Context
from rejoinder.formats.unseen import Unseen
from rejoinder.model import times
from rejoinder.model.channels import Source
from rejoinder.model.types import TIME, Event
from rejoinder.model.values import BadValue

BLOCK = 2000
TIMELESS = times.EARLIEST  # the time of a `table` record that has none, until the first event's is known
LONGEST_UNCLOSED = 16 * MOST_BYTES  # a record that runs on beyond this more likely lacks its end
_LINE_BITS = 40
T = TypeVar("T")
Outcome: TypeAlias = tuple[int, Event | BadValue | None]  # a record's line and what became of it; None if skipped


class Block(NamedTuple):
    events: list[Event]
    origins: list[int]  # each event's file and line in one number, which sorts as they do

    @staticmethod
    def split(origin: int) -> tuple[int, int]:
        return origin >> _LINE_BITS, origin & (2**_LINE_BITS - 1)


def _ignore(*_: object) -> None:
    pass


@dataclass
class Listener:
    """What the caller hears while files are read, and the one thing that it may tell."""

    on_problem: Callable[[str, int, str], None] = _ignore  # file, line and cause of a bad record
    on_note: Callable[[str, str], None] = _ignore  # a file, and something that was assumed about it
    on_progress: Callable[[str, float | None], None] = _ignore  # a file, and the share of it that is read
    encoding: str | None = None  # of text files, where detection is not enough
    events: int = 0
    skipped: int = 0
    unseen: dict[str, Unseen] = field(default_factory=dict)  # by source


@dataclass
class FileInput:
    """One file of one source."""

    path: str
    index: int
    source: Source
    prefix: str  # of ids made from positions
    listener: Listener = field(default_factory=Listener)
    events: int = 0  # read so far
    context: Context = field(default_factory=Context)  # of the next record

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == "-" else self.path

    @property
    def first_origin(self) -> int:
        return self.index << _LINE_BITS

    @property
    def unseen(self) -> Unseen:
        if self.source.name not in self.listener.unseen:
            self.listener.unseen[self.source.name] = Unseen(self.source)
        return self.listener.unseen[self.source.name]

    def show(self, fill: Callable[[Record, T], object], records: Sequence[T]) -> None:
        """Lets `unseen` look at some of the next records."""
        unseen = self.unseen
        for data in map(records.__getitem__, unseen.due(len(records))) if unseen.is_watching else ():
            if not isinstance(data, bytes) or len(data) <= MOST_BYTES:
                with suppress(BadValue):
                    fill(record := Record(""), data)
                    unseen.look(record)

    def outcome(self, fill: Callable[[Record, T], object], data: T, number: int) -> Event | BadValue | None:
        """What the general path makes of one record, whose body `fill` takes from the data."""
        if isinstance(data, bytes) and len(data) > MOST_BYTES:
            return too_large()
        record = Record(
            f"{self.prefix}{number}", timestamp=TIMELESS if self.source.table else None, context=self.context
        )
        try:
            fill(record, data)
            return make_event(self.source, record)
        except BadValue as error:
            return error

    def note(self, text: str) -> None:
        self.listener.on_note(self.name, text)

    def whole(self, events: list[Event], lines: range) -> Block:
        """`collect`, for lines that all gave events."""
        if self.source.has_local_times:
            self.context.trail = self.context.trail.then_all(events)
        return Block(events, list(range(self.first_origin + lines.start, self.first_origin + lines.stop)))

    def collect(self, outcomes: Iterable[Outcome]) -> Iterator[Block]:
        """Keeps the events, and reports the rest. What was read before a failure is still given."""
        block = Block([], [])
        first = self.first_origin
        has_local_times = self.source.has_local_times
        try:
            for line, outcome in outcomes:
                if isinstance(outcome, BadValue):
                    self.listener.on_problem(self.name, line, str(outcome))
                elif not outcome:
                    self.listener.skipped += 1
                else:
                    block.events.append(outcome)
                    block.origins.append(first + line)
                    if has_local_times:
                        self.context.trail = self.context.trail.then(outcome[TIME])
                    if len(block.events) == BLOCK:
                        yield block
                        block = Block([], [])
        except Exception:
            if block.events:
                yield block
            raise
        if block.events:
            yield block


class Broken(Exception):
    """Nothing more can be read from the file."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line
