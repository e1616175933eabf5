"""Opens a file or standard input, and sees through gzip and text encodings."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rejoinder.formats.files.blocks import Broken, FileInput
from rejoinder.model.problems import Mistake, Place

CHUNK = 2**18
_HEAD = 2**16
_OTHER_FILES = {
    b"PK\3\4": ("a ZIP archive or a spreadsheet", "unpack it, or save it as CSV"),
    b"\xd0\xcf\x11\xe0": ("a spreadsheet", "save it as CSV"),
    b"PAR1": ("a Parquet file", "convert it to CSV, JSON Lines or Avro"),
    b"\x28\xb5\x2f\xfd": ("compressed with Zstandard", "unpack it, or use gzip"),
    b"\xfd7zXZ": ("compressed with xz", "unpack it, or use gzip"),
    b"BZh9": ("compressed with bzip2", "unpack it, or use gzip"),
}
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_HOLE = re.compile(rb"\A\0{4,}")  # what rotation leaves at the start of a log that stays open
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)}
_WHOLE_OBJECT = re.compile(rb"\s*\{.*\}\r?\n")


def _chunks(stream: Any) -> Iterator[bytes]:
    """Gives what has arrived, so that a pipe's records are handled as they come."""
    try:
        while chunk := stream.read1(CHUNK):
            yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Broken("its gzip data " + ("ends too soon" if isinstance(error, EOFError) else "is damaged")) from None
    except OSError as error:
        raise Broken(str(error.strerror)) from None


class _Stream(io.RawIOBase):
    """Chunks as a stream again, for libraries that want one."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        self._position += size
        return size


def _peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and the chunks again from their start. A failure waits until what came before is read."""
    head = b""
    failure = None
    try:
        while len(head) < size and not _WHOLE_OBJECT.match(head) and (chunk := next(chunks, b"")):
            head += chunk
    except Broken as error:
        failure = error

    def again() -> Iterator[bytes]:
        if head:
            yield head
        if failure:
            raise failure
        yield from chunks

    return head, again()


class OpenFile:
    """`chunks` are its bytes: unpacked, and for text in UTF-8 as far as its encoding is known."""

    def __init__(self, file: FileInput, raw: Any, is_binary: Callable[[bytes], bool]) -> None:
        self._file = file
        self._raw = raw
        self.consumed = 0  # unpacked bytes
        head, chunks = _peek(_chunks(raw), 2)
        if head[:2] == b"\x1f\x8b":
            chunks = _chunks(gzip.GzipFile(fileobj=_Stream(chunks)))
        self.head, self.chunks = _peek(self._counted(chunks), _HEAD)
        for magic, (what, hint) in _OTHER_FILES.items():
            if self.head.startswith(magic):
                raise Mistake(f"this is {what}", Place(file.name), hint)
        if not is_binary(self.head) and (encoding := file.listener.encoding or _encoding_of(self.head)):
            self.head, self.chunks = _peek(self._recoded(self.chunks, encoding), _HEAD)

    def stream(self) -> io.BufferedReader:
        return io.BufferedReader(_Stream(self.chunks))

    def lines(self) -> Iterator[str]:
        """With their endings, whichever those are. Files that were joined have byte order marks inside."""
        text = io.TextIOWrapper(self.stream(), "utf-8", "surrogateescape", newline="")
        return (line if line.isascii() else self._mended(line).removeprefix("\ufeff") for line in text)

    def text(self) -> Iterator[str]:
        return map(self._mended, codecs.iterdecode(self.chunks, "utf-8", "surrogateescape"))

    def _mended(self, text: str) -> str:
        if not _NOT_UTF8.search(text):
            return text
        self._file.note("it is not UTF-8, and was read as Windows-1252; `--encoding` names another")
        return text.translate(_WINDOWS)

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = os.fstat(self._raw.fileno()).st_size if self._raw.seekable() and self._file.path != "-" else 0
        for chunk in chunks:
            self.consumed += len(chunk)
            self._file.listener.on_progress(self._file.name, self._raw.tell() / size if size else None)
            yield chunk

    def _recoded(self, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
        errors = "surrogateescape" if is_utf8 else "strict"
        try:
            for text in codecs.iterdecode(chunks, "utf-8-sig" if is_utf8 else encoding, errors):
                yield text.encode("utf-8", "surrogateescape")
        except UnicodeError:
            raise Broken(f"it is not text, or holds bytes that are not {encoding}") from None


def is_text(head: bytes) -> bool:
    return b"\0" not in head[:1024]


def _encoding_of(head: bytes) -> str | None:
    """None for what may be UTF-8 as it stands."""
    if (unicode := json.detect_encoding(_HOLE.sub(b"", head))) != "utf-8":
        return unicode
    if declared := _DECLARED.match(head):
        try:  # a file that was saved again keeps its old declaration, so one in UTF-16 may be readable here
            return declared[1].decode() if "<?".encode(declared[1].decode()) == b"<?" else None
        except (LookupError, UnicodeError):
            return None
    return None


@contextmanager
def open_file(file: FileInput, is_binary: Callable[[bytes], bool]) -> Iterator[OpenFile]:
    """`is_binary` tells by a file's first bytes that it is not text. Raises Mistake."""
    if file.path == "-":
        yield OpenFile(file, sys.stdin.buffer, is_binary)
        return
    try:
        raw = open(file.path, "rb")  # noqa: SIM115
    except OSError as error:
        raise Mistake(f"cannot read this file: {error.strerror}", Place(file.name)) from None
    with raw:
        yield OpenFile(file, raw, is_binary)
