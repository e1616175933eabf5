"""JSON Lines, and JSON arrays or runs of objects laid out in any way."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from rejoinder.formats.files.blocks import LONGEST_UNCLOSED, Block, Broken, FileInput, Outcome
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.json.fast import FastJson
from rejoinder.formats.json.records import fill
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.mapping import Record
from rejoinder.model.types import Event
from rejoinder.model.values import BadValue

_LAID_OUT = re.compile(rb'\s*(\[\s*(\{|\]\s*$)|\{[ \t]*[\r\n]\s*"[^\n]*(?<!\})\r?\n)')
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|"(?:[^"\\\n]++|\\.)*+")*+[{}\[\]]')
_BETWEEN = re.compile(rb"[\s,\[\]\x1a\x1e]*+")
_STRAY = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"(?=.)|[^"\s,{}\[\]]++(?=.)', re.DOTALL)
_NO_RECORD = b" \t\r\0\x1a"


def read(file: FileInput, opened: OpenFile) -> Iterator[Block]:
    fast = FastJson(file.source)
    if _LAID_OUT.match(opened.head):
        yield from file.collect(_read_elements(file, fast, opened.chunks))
        return
    ending = b"\r" if b"\r" in opened.head.rstrip() and b"\n" not in opened.head.rstrip() else b"\n"
    first = 1
    for lines, is_short in _lines(opened.chunks, ending):
        numbers = range(first, first + len(lines))
        first += len(lines)
        file.show(partial(_fill, file), lines)
        events: Sequence[Event | None] = fast.read_all(lines, file.prefix, numbers) if is_short else [None] * len(lines)
        if all(events):
            yield file.whole(events, numbers)  # type: ignore[arg-type]
        else:
            yield from file.collect(
                (number, _read_one(file, fast, line, number) if event is None else event)
                for number, line, event in zip(numbers, lines, events, strict=True)
                if event is not None or line.strip(_NO_RECORD)
            )


def _lines(chunks: Iterator[bytes], ending: bytes) -> Iterator[tuple[list[bytes], bool]]:
    """Runs of lines, and whether all are within the limit. Of a longer line only enough is kept to show that."""
    rest = b""
    for chunk in chunks:
        *lines, last = chunk.split(ending)
        if lines:
            lines[0] = rest + lines[0]
            rest = b""
            are_others_short = len(chunk) <= MOST_BYTES or max(map(len, lines)) <= MOST_BYTES
            yield lines, len(lines[0]) <= MOST_BYTES and are_others_short
        rest = (rest + last)[: MOST_BYTES + 1]
    if rest:
        yield [rest], False


def _read_one(file: FileInput, fast: FastJson, data: bytes, number: int) -> Event | BadValue | None:
    if len(data) > MOST_BYTES:
        return too_large()
    try:
        return fast.read(data, None, file.prefix, number)
    except Exception:
        data = data.strip(_NO_RECORD + b"\x1e").removesuffix(b",")
    if data == b"null":  # how a tombstone comes out of a topic
        return None
    return file.outcome(partial(_fill, file), data, number)


def _fill(file: FileInput, record: Record, data: bytes) -> None:
    fill(record, file.source, data)


def _read_elements(file: FileInput, fast: FastJson, chunks: Iterator[bytes]) -> Iterator[Outcome]:
    for number, (line, data) in enumerate(_elements(chunks), 1):
        file.show(partial(_fill, file), [data])
        yield line, _read_one(file, fast, data, number)


def _elements(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each outermost object and its line. Only brackets are followed here, so a bad record spoils no other."""
    data = b""
    line = 1
    depth = 0
    for chunk in _then_line_break(chunks):
        data = data + chunk
        position = 0
        while True:
            start = _BETWEEN.match(data, position).end()  # type: ignore[union-attr]
            line += data.count(b"\n", position, start)
            depth += data.count(b"[", position, start) - data.count(b"]", position, start)
            position = _end_of_element(data, start)
            if position == start:
                break
            yield line, data[start:position]
            line += data.count(b"\n", start, position)
        data = data[position:]
        if len(data) > LONGEST_UNCLOSED:
            break
    if data:
        raise Broken("a bracket or a quote in this record is not closed", line)
    if depth > 0:
        raise Broken("its array is not closed, so it may be cut short", line - 1)


def _then_line_break(chunks: Iterator[bytes]) -> Iterator[bytes]:
    yield from chunks
    yield b"\n"


def _end_of_element(data: bytes, start: int) -> int:
    """`start` itself if the element is not all there."""
    if data[start : start + 1] != b"{":
        stray = _STRAY.match(data, start)
        return stray.end() if stray else start
    position = start + 1
    depth = 1
    while depth:
        if not (found := _TO_BRACKET.match(data, position)):
            return start
        position = found.end()
        depth += {ord("{"): 1, ord("}"): -1}.get(data[position - 1], 0)
    return position
