"""XML files: each child of the root is a record. They are cut apart first, so that a bad one spoils no other."""

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.sax.saxutils import quoteattr

from rejoinder.formats.files.blocks import LONGEST_UNCLOSED, Broken, FileInput, Outcome
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.xml.records import XmlReader, parse
from rejoinder.model.values import BadValue

_ASIDES = r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)"
_TAG_END = r"""(?:[^<>"']++|"[^"]*+"|'[^']*+')*+>"""
_DOCTYPE = r"<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>"
_NEXT_TAG = re.compile(
    rf"(?:[^<]++|{_ASIDES}|{_DOCTYPE})*+(?P<tag><(?P<closes>/?)(?P<name>[^\s<>/!?]++){_TAG_END})", re.DOTALL
)
_NO_TAG = re.compile(rf"(?:[^<]++|{_ASIDES})*+", re.DOTALL)
_DECLARATION = re.compile(r"\s*(<\?xml\s.*?\?>)?", re.DOTALL)


def read(file: FileInput, opened: OpenFile) -> Iterator[Outcome]:
    reader = XmlReader(file.source)
    for number, (line, data) in enumerate(_children(_Text(opened.text())), 1):
        file.show(reader.fill, [data])
        yield line, file.outcome(reader.fill, data, number)


class _Text:
    """The part of a file that is at hand, and a position in it."""

    def __init__(self, texts: Iterator[str]) -> None:
        self._texts = texts
        self.text = ""
        self.position = 0
        self.line = 1

    def read_more(self) -> bool:
        more = next(self._texts, "") if len(self.text) - self.position < LONGEST_UNCLOSED else ""
        self.text = self.text[self.position :] + more
        self.position = 0
        return bool(more)

    def take(self, end: int) -> str:
        taken = self.text[self.position : end]
        self.position = end
        self.line += taken.count("\n")
        return taken

    def next_tag(self) -> re.Match[str] | None:
        while not (found := _NEXT_TAG.match(self.text, self.position)) and self.read_more():
            pass
        return found


def _children(text: _Text) -> Iterator[tuple[int, bytes]]:
    """Documents that were joined into one file are read one after another."""
    while root := text.next_tag():
        prefixes = _prefixes(text.take(root.end()), root, text.line)
        while not root["tag"].endswith("/>"):
            if not (tag := text.next_tag()):
                raise Broken(f"`<{root['name']:.60}>` is not closed, or a tag after this line is not whole", text.line)
            text.take(tag.start("tag"))
            if tag["closes"] and tag["name"] == root["name"]:
                text.take(tag.end())
                break
            line = text.line
            element = text.take(tag.end() if tag["closes"] else _end_of_element(text, tag["name"]))
            inherited = "".join(declared for name, declared in prefixes if name not in tag["tag"])
            cut = len(tag["name"]) + 1
            yield line, (element[:cut] + inherited + element[cut:]).encode()
    if not _NO_TAG.fullmatch(text.text, text.position):
        raise Broken("not XML: a tag is not whole", text.line)


def _prefixes(prologue: str, root: re.Match[str], line: int) -> list[tuple[str, str]]:
    """The namespace prefixes that the root declares, which each record needs in order to stand alone."""
    document = _DECLARATION.sub("", prologue.lstrip("\ufeff\x1a\r\n"), 1)
    closing = "" if document.endswith("/>") else f"</{root['name']}>"
    try:
        element = parse((document + closing).encode())
    except BadValue as error:
        raise Broken(str(error), line) from None
    return [(f"xmlns:{name}=", f" xmlns:{name}={quoteattr(uri)}") for name, uri in element.nsmap.items() if name]


@lru_cache(256)
def _tags_named(name: str) -> re.Pattern[str]:
    return re.compile(rf"{_ASIDES}|<(/?){re.escape(name)}(?=[\s/>]){_TAG_END}", re.DOTALL)


def _end_of_element(text: _Text, name: str) -> int:
    while True:
        depth = 0
        for found in _tags_named(name).finditer(text.text, text.position):
            if found[1] is not None:
                if found[1]:
                    depth -= 1
                elif not found[0].endswith("/>"):
                    depth += 1
                if not depth:
                    return found.end()
        if not text.read_more():
            raise Broken(f"this `<{name:.60}>` is not closed", text.line)
