"""Reads one file in its own order, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from time import time_ns

from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.files.blocks import Block, Broken, FileInput, Listener
from rejoinder.formats.files.opening import OpenFile, open_file
from rejoinder.formats.files.years import Years, YearSurvey
from rejoinder.formats.format import Fit, Format
from rejoinder.formats.time_context import Context
from rejoinder.model.channels import Source
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import DAY
from rejoinder.model.types import TIME, TYPE


def file_inputs(files: Sequence[tuple[str, Source]], listener: Listener) -> list[FileInput]:
    """Ids made from positions hold the file's name, so they do not depend on where the command is run."""
    inputs = []
    seen = Counter[str]()
    for index, (path, source) in enumerate(files):
        if path != "-" and (not Path(path).exists() or Path(path).is_dir()):
            raise Mistake(
                "this is a folder, not a file" if Path(path).exists() else "there is no such file", Place(path)
            )
        name = "stdin" if path == "-" else Path(path).name.encode(errors="replace").decode()
        seen[name] += 1
        prefix = f"{name}({seen[name]}):" if seen[name] > 1 else f"{name}:"
        inputs.append(file := FileInput(path, index, source, prefix, listener))
        if path != "-" and Path(path).is_file():  # a pipe cannot be read twice, and is as new as this moment
            file.context.year_in_file = _year_finder(file)
    return inputs


def _year_finder(file: FileInput) -> Callable[[datetime], int]:
    """At the first time without a year, the whole file is read once ahead."""

    @cache
    def years() -> Years:
        survey, source = YearSurvey(), file.source
        quiet = Listener(encoding=file.listener.encoding)
        for _ in read_file(FileInput(file.path, 0, source, "", quiet, context=Context(year_in_file=survey.note))):
            pass
        changed = Path(file.path).stat().st_mtime_ns // 1000
        limit = min(changed + DAY, time_ns() // 1000 + source.max_ahead)
        first = survey.first_year(limit, source.time.zone if source.time else UTC)
        file.note(f"its times have no year; by the date of the file, the first is taken to be in {first}")
        return Years(first)

    return lambda moment: years().of(moment)


def read_file(file: FileInput) -> Iterator[tuple[Block, int]]:
    """Gives each block with the bytes that it took. Raises Mistake if no event at all can be read."""
    line = consumed = 0
    greatest = None
    try:
        with open_file(file, lambda head: bool(_claimant(file, head))) as opened:
            for block in _format_of(file, opened).read_file(file, opened):
                if file.source.table:
                    greatest = _never_back(block, greatest)
                file.unseen.note(block.events)
                file.events += len(block.events)
                file.listener.events += len(block.events)
                line = block.split(block.origins[-1])[1]
                yield block, opened.consumed - consumed
                consumed = opened.consumed
    except Broken as broken:
        if not line:
            raise Mistake(f"cannot read this file: {broken}", Place(file.name, broken.line)) from None
        file.listener.on_problem(file.name, broken.line or line + 1, f"cannot read the rest of the file: {broken}")


def format_of_file(file: FileInput) -> Format:
    """Raises Mistake."""
    try:
        with open_file(file, lambda head: bool(_claimant(file, head))) as opened:
            return _format_of(file, opened)
    except Broken as broken:
        raise Mistake(f"cannot read this file: {broken}", Place(file.name, broken.line)) from None


def _claimant(file: FileInput, head: bytes) -> Format | None:
    return next((form for form in FORMATS.values() if form.claims(file, head)), None)


def _format_of(file: FileInput, opened: OpenFile) -> Format:
    if claimant := _claimant(file, opened.head):
        return claimant
    suffixes = set(Path(file.path.lower()).suffixes[-2:])
    fits = {form: form.fit(opened.head.lstrip(), suffixes) for form in FORMATS.values()}
    best = max(fits, key=fits.__getitem__)
    if fits[best] is Fit.NONE:
        raise Mistake(
            "this is not JSON Lines, a JSON array, CSV, XML, an Avro container or delimited Protobuf", Place(file.name)
        )
    return best


def _never_back(block: Block, greatest: int | None) -> int | None:
    """A `table` record takes the greatest time before it, so that sorting keeps the file's order."""
    for index, event in enumerate(block.events):
        greatest = event[TIME] if greatest is None else max(greatest, event[TIME])
        block.events[index] = (event[TYPE], greatest, *event[TIME + 1 :])
    return greatest
