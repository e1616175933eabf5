"""Files of messages, each after its length. A record's number stands in for its line."""

from collections.abc import Iterator
from io import BufferedReader
from itertools import count

from rejoinder.formats.files.blocks import LONGEST_UNCLOSED, Broken, FileInput, Outcome
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.messages import Unavailable
from rejoinder.formats.protobuf import wire
from rejoinder.formats.protobuf.records import ProtobufReader

_HOW = "a Protobuf file holds each message after its length, as `writeDelimitedTo` writes it"


def read(file: FileInput, opened: OpenFile) -> Iterator[Outcome]:
    reader = ProtobufReader(file.source)
    stream = opened.stream()
    for number in count(1):
        size = _length(stream, number)
        if size is None:
            return
        data = stream.read(size)
        if len(data) < size:
            raise Broken(f"the last message is cut short; {_HOW}", number)
        try:
            file.show(reader.fill, [data])
            yield number, file.outcome(reader.fill, data, number)
        except Unavailable as error:
            raise Broken(str(error), number) from None


def _length(stream: BufferedReader, number: int) -> int | None:
    """None at the end of the file."""
    written = stream.read(1)
    if not written:
        return None
    while written[-1] >= 0x80 and len(written) < wire.LONGEST_VARINT and (byte := stream.read(1)):
        written += byte
    if written[-1] >= 0x80 or (size := wire.read_varint(written, 0)[0]) > LONGEST_UNCLOSED:
        raise Broken(f"this is not the length of a message; {_HOW}", number)
    return size
