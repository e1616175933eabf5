"""XML files: each child of the root is a record."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from rejoinder.formats import xml_records
from rejoinder.formats.files.blocks import Broken, FileInput, Outcome
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.mapping import make_event
from rejoinder.model.values import BadValue


def read(file: FileInput, opened: OpenFile) -> Iterator[Outcome]:
    for number, (line, data) in enumerate(_children(opened.text()), 1):
        try:
            if len(data) > MOST_BYTES:
                raise too_large()
            # Parsed again on its own, so that an XPath sees what it would see in a Kafka record.
            record = xml_records.fill(file.record(number), file.source, xml_records.parse(data))
            yield line, make_event(file.source, record)
        except BadValue as error:
            yield line, error


def _children(texts: Iterator[str]) -> Iterator[tuple[int, bytes]]:
    depth = 0
    for action, element, blank_lines in _parse(texts):
        depth += 1 if action == "start" else -1
        if action == "start" and depth == 1:
            try:
                xml_records.refuse_entities(element)
            except BadValue as error:
                raise Broken(str(error)) from None
        elif action == "end" and depth == 1:
            yield blank_lines + element.sourceline, etree.tostring(element, encoding="utf-8", with_tail=False)
            element.clear(keep_tail=True)
            while element.getprevious() is not None:
                del element.getparent()[0]


def _parse(texts: Iterator[str]) -> Iterator[tuple[str, Any, int]]:
    """XML allows nothing before its declaration, but people leave blank lines there."""
    parser = etree.XMLPullParser(("start", "end"), encoding="utf-8", **xml_records.PARSING)
    first = next(texts, "")
    text: str | None = first.lstrip()
    blank_lines = first.count("\n") - first.lstrip().count("\n")
    while True:
        failure = None
        try:
            parser.close() if text is None else parser.feed(text.replace("\x1a", "").encode())
        except etree.XMLSyntaxError as error:
            failure = Broken(f"not XML: {xml_records.describe(error)}", blank_lines + (error.lineno or 0))
        yield from ((action, element, blank_lines) for action, element in parser.read_events())
        if failure:
            raise failure
        if text is None:
            return
        text = next(texts, None)
