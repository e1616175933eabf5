"""Lets one checkpoint change more rows than fit into a transaction as a record each.

Its changes go to the changelog as a few large pages, which a restore applies in order after all other rows. Each later
checkpoint writes the oldest pages out, row by row. Until none is left, its own changes queue behind them.
"""

from collections import deque
from collections.abc import Iterator

import msgspec

from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.saved_rows import SavedRows

MOST_ROWS = 5_000  # of a page, and of a checkpoint that needs none
_MOST_BYTES = 256 * 1024  # of a page, unless one row is larger
TABLE = "journal"
_PAGES = pack((TABLE, None))  # the numbers of the first and of the next
_unpack_page = msgspec.msgpack.Decoder(list[tuple[bytes, bytes | None]]).decode


class Journal:
    def __init__(self, saved: SavedRows) -> None:
        """Applies the pages that it finds among the saved rows."""
        listed = saved.get(_PAGES)
        numbers: list[int] = unpack(listed) if listed else [0, 0]
        self._first, end = numbers
        self._pages = deque(saved.get(pack((TABLE, number))) or b"" for number in range(self._first, end))
        self._saved, self._expects_many = saved, False
        for page in self._pages:
            saved.apply(_unpack_page(page))
            saved.make_room()

    def __bool__(self) -> bool:
        return bool(self._pages)

    def expect_many(self) -> None:
        """In the next checkpoint."""
        self._expects_many = True

    def along_with(self, changes: Changes) -> Changes:
        """It writes out more rows than it takes in, and so comes to an end."""
        is_many, self._expects_many = self._expects_many and len(changes) > MOST_ROWS, False
        if not self._pages and not is_many:
            return changes
        written: Changes = []
        own: Changes = []
        while self._pages and len(written) < MOST_ROWS + (0 if is_many else 2 * len(changes)):
            written += _unpack_page(self._pages.popleft())
            own.append((pack((TABLE, self._first)), None))
            self._first += 1
        if not self._pages and not is_many:
            written += changes
            own.append((_PAGES, None))
        else:
            for page in map(pack, _in_pages(changes)):
                own.append((pack((TABLE, self._first + len(self._pages))), page))
                self._pages.append(page)
            own.append((_PAGES, pack((self._first, self._first + len(self._pages)))))
        self._saved.apply(own)  # it has the rows of all pages already
        return written + own


def _in_pages(changes: Changes) -> Iterator[Changes]:
    page: Changes = []
    size = 0
    for row, value in dict(changes).items():
        own = len(row) + len(value or b"") + 8
        if page and (size + own > _MOST_BYTES or len(page) == MOST_ROWS):
            yield page
            page, size = [], 0
        page.append((row, value))
        size += own
    yield page
