"""Sorts events by time, keeping the order of files and lines in ties. What outgrows memory is sorted on disk."""

import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

from rejoinder.formats.files.blocks import BLOCK, TIMELESS, Block, FileInput, Listener
from rejoinder.formats.files.reading import file_inputs, read_file
from rejoinder.kernel.packing import pack, unpack
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import TIME, TYPE, Event

MOST_EVENTS = 250_000  # held in memory at once, as long as they took no more than MOST_HELD_BYTES in their files
MOST_HELD_BYTES = 64 * 2**20
_STORED_BLOCK = 500  # the merge holds one of these for each run
_time_of = itemgetter(TIME)


class FileEvent(NamedTuple):
    event: Event
    file: str
    line: int  # in an Avro container, the record's number
    source: Source


def read_sorted(
    paths: Sequence[Path | str | tuple[str, Source]],
    source: Source,
    application: Application,
    on_problem: Callable[[str, int, str], None],
    listener: Listener | None = None,
) -> Iterator[FileEvent]:
    """The files' events by time, then by file and line. It reads all files before it gives the first.

    A path may come with a source of its own.
    `on_problem` is told the file, line and cause of each bad record. A file that cannot be read raises Mistake.
    """
    listener = listener or Listener()
    listener.on_problem = on_problem
    inputs = file_inputs([path if isinstance(path, tuple) else (str(path), source) for path in paths], listener)
    for block in sort_files(inputs):
        for event, origin in zip(block.events, block.origins, strict=True):
            file, line = block.split(origin)
            yield FileEvent(event, inputs[file].name, line, inputs[file].source)


def sort_files(files: Sequence[FileInput], most_events: int = MOST_EVENTS) -> Iterator[Block]:
    """Raises Mistake for a file that cannot be read, before it gives any block."""
    with ExitStack() as stack:
        disk: IO[bytes] | None = None
        runs: list[Iterator[Block]] = []
        held = Block([], [])
        size = 0
        first = None
        for file in files:
            for block, taken in read_file(file):
                held.events.extend(block.events)
                held.origins.extend(block.origins)
                size += taken
                if any(other.source.table for other in files):
                    known = (time for time in (first, *map(_time_of, block.events)) if time not in (None, TIMELESS))
                    first = min(known, default=None)
                if len(held.events) >= most_events or size >= MOST_HELD_BYTES:
                    try:
                        disk = disk or stack.enter_context(tempfile.TemporaryFile())
                        runs.append(_store(_sorted(held), disk))
                    except OSError as error:
                        place = Place(tempfile.gettempdir())
                        hint = "TMPDIR names another folder"
                        raise Mistake(f"cannot sort the input on disk: {error.strerror}", place, hint) from None
                    held = Block([], [])
                    size = 0
        runs.append(_cut(_sorted(held), BLOCK))
        del held
        for block in _merge(runs) if disk else runs[0]:
            yield with_first_time(block, 1 if first is None else first)


def with_first_time(block: Block, first: int) -> Block:
    """Gives the `table` records that have no time the instant before the input's first event."""
    for index, event in enumerate(block.events):
        if event[TIME] != TIMELESS:
            break
        block.events[index] = (event[TYPE], first - 1, *event[TIME + 1 :])
    return block


def _sorted(block: Block) -> Block:
    times = list(map(_time_of, block.events))
    if times == sorted(times):
        return block
    order = sorted(range(len(times)), key=times.__getitem__)
    return Block(list(map(block.events.__getitem__, order)), list(map(block.origins.__getitem__, order)))


def _cut(block: Block, size: int) -> Iterator[Block]:
    for start in range(0, len(block.events), size):
        yield Block(block.events[start : start + size], block.origins[start : start + size])


def _store(run: Block, disk: IO[bytes]) -> Iterator[Block]:
    """Writes the run now, and reads it back as it is asked for. The file lasts no longer than this process."""
    start = disk.tell()
    sizes = [disk.write(pack(block)) for block in _cut(run, _STORED_BLOCK)]
    disk.flush()

    def load(position: int) -> Iterator[Block]:
        for size in sizes:
            disk.seek(position)
            yield Block(*unpack(disk.read(size)))
            position += size

    return load(start)


def _merge(runs: list[Iterator[Block]]) -> Iterator[Block]:
    """Each round takes all that sorts no later than the end of the block which ends first."""
    heads = {index: block for index, run in enumerate(runs) if (block := next(run, None))}
    merged = Block([], [])
    while heads:
        edge, ending = min((block.events[-1][TIME], index) for index, block in heads.items())
        for index, block in list(heads.items()):
            cut = (bisect_right if index <= ending else bisect_left)(block.events, edge, key=_time_of)
            merged.events.extend(block.events[:cut])
            merged.origins.extend(block.origins[:cut])
            del block.events[:cut], block.origins[:cut]
        if following := next(runs[ending], None):
            heads[ending] = following
        else:
            del heads[ending]
        if len(merged.events) >= BLOCK or not heads:
            yield _sorted(merged)
            merged = Block([], [])
