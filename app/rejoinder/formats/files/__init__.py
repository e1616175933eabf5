"""Files to events: JSON Lines, JSON arrays, CSV, XML and Avro containers, gzipped or not."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rejoinder.formats.files.blocks import Listener
from rejoinder.formats.files.reading import file_inputs
from rejoinder.formats.files.sorting import sort_files
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.types import Event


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
