"""Reads several files side by side, each in its own order."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from rejoinder.formats.files.blocks import TIMELESS, Block, FileInput
from rejoinder.formats.files.reading import read_file
from rejoinder.formats.files.sorting import with_first_time
from rejoinder.model.types import TIME


def as_they_arrive(files: Sequence[FileInput]) -> Iterator[tuple[int, Block | None]]:
    """Gives a file's index with its next block, or with None at its end.

    It reads on in the file that is furthest behind, so that few events wait for the others.
    """
    readers = [(block for block, _ in read_file(file)) for file in files]
    heads = [next(reader, None) for reader in readers]
    times = (event[TIME] for head in heads if head for event in head.events)
    first = min((time for time in times if time != TIMELESS), default=1)
    behind = [(TIMELESS, index) for index in range(len(readers))]
    while behind:
        index = heappop(behind)[1]
        block = heads[index] or next(readers[index], None)
        heads[index] = None
        yield index, block and with_first_time(block, first)
        if block:
            heappush(behind, (block.events[-1][TIME], index))
