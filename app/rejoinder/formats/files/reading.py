"""Reads one file in its own order, whatever its form."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rejoinder.formats.files import json_files
from rejoinder.formats.files.blocks import Block, Broken, FileInput, Listener
from rejoinder.formats.files.opening import OpenFile, open_file
from rejoinder.model.channels import Source
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import TIME, TYPE


def file_inputs(files: Sequence[tuple[str, Source]], listener: Listener) -> list[FileInput]:
    """Ids made from positions hold the file's name, so they do not depend on where the command is run."""
    inputs, seen = [], Counter[str]()
    for index, (path, source) in enumerate(files):
        if path != "-" and (not Path(path).exists() or Path(path).is_dir()):
            raise Mistake(
                "this is a folder, not a file" if Path(path).exists() else "there is no such file", Place(path)
            )
        name = "stdin" if path == "-" else Path(path).name.encode(errors="replace").decode()
        seen[name] += 1
        inputs.append(FileInput(path, index, source, name + f"({seen[name]})" * (seen[name] > 1) + ":", listener))
    return inputs


def read_file(file: FileInput) -> Iterator[tuple[Block, int]]:
    """Gives each block with the bytes that it took. Raises Mistake if no event at all can be read."""
    line = consumed = 0
    greatest = None
    try:
        with open_file(file) as opened:
            for block in _blocks(file, opened):
                if file.source.table:
                    greatest = _never_back(block, greatest)
                file.events += len(block.events)
                file.listener.events += len(block.events)
                line = block.split(block.origins[-1])[1]
                yield block, opened.consumed - consumed
                consumed = opened.consumed
    except Broken as broken:
        if not line:
            raise Mistake(f"cannot read this file: {broken}", Place(file.name, broken.line)) from None
        file.listener.on_problem(file.name, broken.line or line + 1, f"cannot read the rest of the file: {broken}")


def _blocks(file: FileInput, opened: OpenFile) -> Iterator[Block]:
    match opened.form:
        case "json":
            return json_files.read(file, opened)
        case "csv":
            from rejoinder.formats.files import csv_files

            return file.collect(csv_files.read(file, opened))
        case "xml":
            from rejoinder.formats.files import xml_files

            return file.collect(xml_files.read(file, opened))
        case _:
            from rejoinder.formats.files import avro_files

            return file.collect(avro_files.read(file, opened))


def _never_back(block: Block, greatest: int | None) -> int | None:
    """A `table` record takes the greatest time before it, so that sorting keeps the file's order."""
    for index, event in enumerate(block.events):
        greatest = event[TIME] if greatest is None else max(greatest, event[TIME])
        block.events[index] = (event[TYPE], greatest, *event[TIME + 1 :])
    return greatest
