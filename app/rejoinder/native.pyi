"""The crate in `app/native`."""

from collections.abc import Sequence
from typing import Any, final

from rejoinder.model.types import Event

__all__ = ["JsonEvents"]

@final
class JsonEvents:
    """Gives what the general path would, with `()` for a skipped record, or None to leave a record to that path."""

    def __new__(cls, layout: tuple[Any, ...]) -> JsonEvents:
        """Takes a `formats.json.layouts.SourceLayout`."""

    def read(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event | None:
        """A record without a time of its own gets `time`, and one without an id the last two, joined."""

    def read_all(
        self, values: Sequence[bytes | None], prefix: str, offsets: Sequence[int], messages: Sequence[Any] | None
    ) -> list[Event | None]:
        """A record without a time of its own gets its message's `timestamp()`."""
