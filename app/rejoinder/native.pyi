"""The crate in `app/native`."""

from collections.abc import Sequence
from typing import Any, final

from rejoinder.model.types import Event

__all__ = ["EventReader", "KeyedRows"]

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
    """The rows of a table, hot or cold, with their wake times and what has changed. Keys compare as in a dictionary."""

    def __new__(cls) -> KeyedRows: ...
    def __len__(self) -> int: ...
    def attach(self, holder: tuple[Any, ...]) -> None:
        """Takes a `kernel.table.Holder`, in place of any before, and asks it for an alarm."""

    def get(self, key: Any, /) -> list[Any] | None:
        """The row, which is hot from now on."""

    def create(self, key: Any, row: list[Any], /) -> list[Any]:
        """Adds a row whose key has none, and whose wake time is `NEVER`."""

    def drop(self, key: Any, /) -> None:
        """Deletes a row that `get` or `create` gave."""

    def set_wake(self, key: Any, row: list[Any], wake: int, /) -> None:
        """A row that has been dropped never wakes."""

    def refile(self, key: Any, wake: int, /) -> None:
        """`set_wake`, for a row whose wake time was changed in place."""

    def ring(self, time: int) -> list[Any]:
        """For each alarm that it asked for. Gives the key of at most one row that is due, which is no longer filed."""

    def cool(self, least: int) -> None:
        """Packs the new rows of a table that is mostly idle, if there are that many."""

    def save(self) -> tuple[list[Any], list[Any], list[bytes]]:
        """Packs all hot rows. Gives the keys that have gone since the last call, those that changed, and their rows."""

    def keys(self) -> list[Any]: ...
    @property
    def places(self) -> int:
        """Each row has a place below this, until it is dropped. The last place is never free."""

    def look(self, start: int, stop: int) -> list[tuple[Any, list[Any] | None, bytes | None]]:
        """For each row in those places: its key, the row if it is hot, and the row as it was last packed."""

    def sample(self, stride: int) -> list[tuple[Any, list[Any] | None, bytes | None]]:
        """As `look`, for one row in so many."""

    @property
    def never_packed(self) -> int: ...
    def get_packed(self, key: Any) -> bytes | None: ...
    def put_packed(self, key: Any, packed: bytes) -> None:
        """Sets and files a row that the changelog has. Raises ValueError if it does not begin with a wake time."""

    def forget(self, key: Any) -> None:
        """`drop`, for a row that the caller deletes from the changelog."""
