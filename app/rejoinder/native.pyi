"""The crate in `app/native`."""

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any, Self, SupportsBytes, TypeAlias, final

from typing_extensions import disjoint_base

from rejoinder.model.types import Event

__all__ = ["EventReader", "Hashes", "KeepAlives", "KeyedRows", "Outboxes", "PlainSessions", "Publisher", "Steps"]
__all__ += ["BlockCache", "DiskDamaged", "DiskRows", "DiskTree"]
__all__ += ["SessionTimers", "any_late", "consequence", "enter_all", "format_time", "named_ids", "ordinal", "root_of"]
__all__ += ["sort_some", "sortable", "timer_offset"]

_Item: TypeAlias = tuple[Any, ...]
_Pack: TypeAlias = Callable[[Any], bytes]  # these two are for the values that are not packed natively
_Unpack: TypeAlias = Callable[[bytes], Any]

class DiskDamaged(Exception):
    """Nothing in the tree's folder can be trusted any more."""

@final
class BlockCache:
    """Parts of files that were read lately, and open files, for all trees that are given it."""

    def __new__(cls, size: int) -> BlockCache: ...

@final
class DiskTree:
    """The sorted files of a folder that exists. Threads may share it, but no other object may use the folder."""

    def __new__(cls, folder: Path, cache: BlockCache) -> DiskTree: ...
    def merge(self) -> None:
        """Merges files until a read has few to look at. It may take seconds, and reads and writes go on meanwhile."""

@final
class DiskRows:
    """A changelog's rows: a tree, and a buffer of changes. Threads may share it. It must be its tree's only open one.

    Methods raise DiskDamaged, and from then on always. Those that write raise OSError if they may not, or lack room.
    """

    def __new__(cls, tree: DiskTree) -> DiskRows: ...
    def apply(self, changes: Iterable[tuple[bytes, bytes | None]]) -> None: ...
    def get(self, name: bytes) -> bytes | None: ...
    def seal(self) -> None:
        """Adds the buffer to what the next `flush` writes."""

    def flush(self, note: bytes) -> None:
        """Writes what is sealed, its indexes and the note, all or nothing."""

    def note(self) -> bytes | None: ...
    def counts(self) -> dict[bytes, int]:
        """Of the usual rows that are flushed, by what their keys begin with: `head_of_keys`, or 0 if nothing does."""

    def table(self, head: bytes) -> dict[bytes, bytes]:
        """Its usual rows, as far as they are flushed."""

    def unusual(self) -> list[bytes]: ...
    @property
    def buffered(self) -> int:
        """The memory of the changes that are not sealed."""

    @property
    def damage(self) -> str | None: ...
    def check(self) -> None:
        """Raises DiskDamaged if anything has, or if it is closed."""

    def close(self) -> None:
        """Waits for a flush that is under way, and drops all other changes."""

@final
class EventReader:
    """Gives what the general path would, with `()` for a skipped record, or None to leave a record to that path."""

    def __new__(cls) -> EventReader: ...
    def with_frame(self, frame: bytes, layout: tuple[Any, ...] | None) -> EventReader:
        """One that also reads what follows those first bytes, by a layout from `formats`. None refuses it."""

    def read(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event | None:
        """A record without a time of its own gets `time`, and one without an id the last two, joined."""

    def read_all(
        self, values: Sequence[bytes | None], prefix: str, offsets: Sequence[int], messages: Sequence[Any] | None
    ) -> list[Event | None]:
        """A record without a time of its own gets its message's `timestamp()`."""

@final
class KeyedRows:
    """The rows of a table, hot, cold or evicted, with their wake times and changes. Keys compare as in a dictionary."""

    def __new__(cls, naming: tuple[Any, ...], disk: DiskRows | None, on_disk: int) -> KeyedRows:
        """Takes a `kernel.stored_rows.Naming`, and the number of rows that the disk has flushed under that name."""

    def restore_some(self, restored: MutableMapping[Any, bytes]) -> None:
        """Call it until that is empty, before all else. These rows are not evicted until they have changed."""

    def __len__(self) -> int: ...
    def attach(self, holder: tuple[Any, ...]) -> None:
        """Takes a `kernel.table.Holder`, in place of any before, and sets an alarm in its stage.

        Raises ValueError for a row that has no wake time.
        """

    def get(self, key: Any, /) -> list[Any] | None:
        """The row, which is hot from now on."""

    def create(self, key: Any, row: list[Any], /) -> list[Any]:
        """Adds a row for whose key `get` gives none, and whose wake time is `NEVER`."""

    def drop(self, key: Any, /) -> None:
        """Deletes a row that `get` or `create` gave."""

    def set_wake(self, key: Any, row: list[Any], wake: int, /) -> None:
        """A row that has been dropped never wakes."""

    def refile(self, key: Any, wake: int, /) -> None:
        """`set_wake`, for a row whose wake time was changed in place."""

    def ring(self, time: int, _argument: None, /) -> None:
        """For each alarm that it has set. Wakes at most one row."""

    def cool(self, least: int) -> None:
        """Packs the new rows of a table that is mostly idle, if there are that many."""

    def cool_all(self, least: int) -> None:
        """Packs all hot rows, if there are about that many."""

    def ring_outdated(self, time: int, _argument: None, /) -> None:
        """As `ring`, but the row is only given to the holder's `update`."""

    def value(self, key: Any, default: Any = None, /) -> Any:
        """`get`, for rows that have no holder, and only to be read."""

    def put_value(self, key: Any, value: Any, /) -> None: ...
    def save(self, changes: list[tuple[bytes, bytes | None]]) -> None:
        """Packs all hot rows, and adds those that changed or went since the last call. The disk must get these next."""

    @property
    def changed(self) -> int:
        """How many rows the next `save` writes or deletes."""

    @property
    def memory(self) -> int:
        """Roughly, in bytes, when all rows are cold."""

    def evict(self, places: int) -> None:
        """Goes on by that many places, and evicts the flushed rows that were not used since it last came by."""

    @property
    def on_disk(self) -> int:
        """How many rows are evicted."""

    def members(self, group: Any) -> list[Any]:
        """In no order. For packed rows without a holder, whose keys are pairs of a group and a member."""

    def __contains__(self, key: Any, /) -> bool: ...
    def some_keys(self, most: int) -> list[Any]:
        """One at least, unless there are no rows."""

    @property
    def places(self) -> int:
        """Each row in memory has a place below this."""

    def look(self, start: int, stop: int) -> list[tuple[Any, list[Any] | None, bytes | None]]:
        """For each row in those places: its key, the row if it is hot, and the row as it was last packed."""

    def sample(self, stride: int) -> list[tuple[Any, list[Any] | None, bytes | None]]:
        """As `look`, for one row in so many."""

    def look_on_disk(self, first: bytes) -> tuple[list[tuple[Any, None, bytes]], bytes | None]:
        """As `look`, for some evicted rows, with the `first` of those that follow. The very first is empty."""

    def get_packed(self, key: Any) -> bytes | None: ...
    def put_packed(self, key: Any, packed: bytes) -> None:
        """Sets and files a cold row. With a holder, it raises ValueError if that does not begin with a wake time."""

    def forget(self, key: Any) -> bool:
        """`drop`, for a row that need not be hot. Tells whether there was one."""

def sort_some(tables: Mapping[str, MutableMapping[Any, bytes]], rows: dict[bytes, bytes], unpack: _Unpack) -> None:
    """Moves some of a changelog's rows to their tables and keys. Raises ValueError for a name that is no such pair."""

@disjoint_base
class Steps:
    """The inside of a `kernel.stage.Stage`."""

    channels: dict[int, Callable[[_Item, Event], Any]]
    def __new__(
        cls, watermark: int, fail: Callable[[object, _Item, Any, Exception], None], unpack: _Unpack, between_pauses: int
    ) -> Self: ...
    @property
    def watermark(self) -> int:
        """All that is older has been handled."""

    @property
    def pauses(self) -> list[Callable[[], None]]:
        """Each is called now and then between two instants."""

    @property
    def next_due(self) -> int:
        """The time of the first item, step or alarm that waits."""

    @property
    def oldest_offset(self) -> int | None:
        """Of the batches that have items left."""

    def waiting(self) -> list[tuple[int, SupportsBytes]]:
        """Those batches, each whole and with its inbox offset."""

    def queue(self, offset: int, earliest: int, items: SupportsBytes) -> None:
        """Takes sorted items from the inbox. They are not read before the time of the earliest has come."""

    def push(self, item: _Item, /) -> None:
        """Adds a consequence of the current step."""

    def schedule(self, key: _Item, handle: Callable[[_Item, Any], object], subject: object = None) -> None:
        """Adds a step of the current instant, at an order key, which calls `handle(item, subject)`.

        `handle` is a fixed method of an operator, and `subject` is plain data that names a row, never the row itself.
        """

    def alarm(self, time: int, wake: Callable[[int, Any], None], argument: Any, /) -> None:
        """Calls `wake(time, argument)` after the inputs of that time and before its timers. It may `schedule` steps."""

    def advance(self, limit: int, budget: int) -> int:
        """Handles what is older than `limit`, or stops between two instants after about `budget` steps. Gives the
        number of its steps."""

@final
class PlainSessions:
    """The usual way of an event through its session."""

    def __new__(cls, handling: tuple[Any, ...]) -> PlainSessions: ...
    def handle(self, item: _Item, event: Event, /) -> None: ...

@final
class SessionTimers:
    """Finds the timers that run in a session."""

    def __new__(cls, nodes_by_rule: dict[Any, Any]) -> SessionTimers:
        """It takes a tuple of `TimerNode` for each rule."""

    def rules_of(self, session: list[Any], /) -> list[Any]:
        """The rule of each."""

    def next_due(self, session: list[Any], after: int, /) -> int | None:
        """None if no timer runs, and `NEVER` if none is due after that time."""

    def due(self, session: list[Any], now: int, closed_as: int | None, /) -> list[tuple[Any, Any, Any, bytes]]:
        """For each that is due by `now`: its rule, its node, the timer, and the `offset` of its firing's item."""

@final
class Outboxes:
    """What a task has for one stage, by partition. It is false while that is nothing."""

    def __new__(cls, partitions: int, pack: _Pack) -> Outboxes: ...
    def __bool__(self) -> bool: ...
    @property
    def size(self) -> int:
        """About how many bytes were ever added."""

    def add(self, partition: int, item: _Item) -> None: ...
    def take(self, partition: int, most: int) -> list[tuple[int, int, bytes]]:
        """Empties one into sorted runs of at most that many items, each with its first and its last time."""

@final
class KeepAlives:
    """For one correlation set in one sender: sends a few keys in place of many events that concern no rule."""

    def __new__(cls, outboxes: Outboxes, hashes: Hashes, channel: int, expire: int) -> KeepAlives: ...
    def flush(self) -> None:
        """Must come before the sender's watermark moves."""

@final
class Publisher:
    """Hands an event, at an order key, to the sinks and operators that take it."""

    def __new__(cls, takers: tuple[Any, ...]) -> Publisher:
        """Takes a `kernel.routing.Takers`."""

    def __call__(self, time: int, lane: int, offset: int, event: Event, /) -> None:
        """For an input."""

    def publish(
        self,
        time: int,
        lane: int,
        offset: int | bytes,
        path: bytes,
        event: Event,
        rule: str | None,
        provenance: tuple[Any, ...] | None = None,
        /,
    ) -> None: ...

def enter_all(publishers: dict[str, Publisher], lane: int, offsets: Iterable[int], events: Iterable[Event]) -> None:
    """Publishes inputs at their own times, each by the publisher for its type if there is one."""

@final
class Hashes:
    """Stored state and the consumers of responses depend on these functions, so they can never change."""

    def __new__(cls, pack: _Pack) -> Hashes: ...
    def partition_of(self, key: Any, partitions: int, /) -> int: ...
    def derived_id(self, *cause: Any) -> str:
        """An id made from what caused an event, and so the same in every run."""

def consequence(path: bytes, element: bytes, /) -> bytes:
    """The path of what a step causes. No element may be the start of another."""

def ordinal(number: int, /) -> bytes:
    """A count that is nearly always small, as sortable bytes."""

def sortable(key: Any, /) -> bytes:
    """Bytes that compare as keys of one type do, and of which none is the start of another."""

def root_of(time: int, lane: int, offset: int | bytes, /) -> bytes:
    """The input at the root of a step, as sortable bytes. A timer's firing has the root of its start."""

def timer_offset(started: int, root: bytes, rest: bytes, /) -> bytes:
    """The `offset` of a timer's item."""

def named_ids(ids: Iterable[Any], /) -> list[str]:
    """Each is an id, None, or a sequence of such. Gives the ids that are not empty, as plain texts and in order."""

def any_late(ids: Iterable[Any], /) -> bool:
    """Whether there is a `LateId` among such ids."""

def format_time(time: int, /) -> str:
    """RFC 3339 in UTC, with as many decimals (0, 3 or 6) as it needs. Raises OverflowError beyond the year 9999."""
