"""As much of Protobuf's encoding as frames, files and the limit on nesting need. Its library parses the messages."""

from typing import Any

from rejoinder.formats.limits import MOST_DEPTH, too_deep
from rejoinder.model.values import BadValue

_VARINT, _DELIMITED, _GROUP, _END_OF_GROUP = 0, 2, 3, 4  # wire types
_WIDTHS = {1: 8, 5: 4}  # of the other two
LONGEST_VARINT = 10
_MESSAGES_TO_TRY = 3


def malformed() -> BadValue:
    return BadValue("this is not a whole Protobuf message")


def read_varint(data: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends. Raises BadValue."""
    number = 0
    for index, byte in enumerate(data[start : start + LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise malformed()


def write_varint(number: int) -> bytes:
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(data) + bytes([number])


def read_indexes(data: bytes, start: int) -> tuple[list[int], int]:
    """Confluent's way to a message in its file, and where that ends. Its numbers are doubled, as a `sint32` is."""
    count, start = read_varint(data, start)
    if count % 2 or count // 2 > MOST_DEPTH:
        raise BadValue("the frame does not say which message of its schema the record is")
    indexes = []
    for _ in range(count // 2):
        index, start = read_varint(data, start)
        indexes.append(-1 if index % 2 else index // 2)
    return indexes or [0], start


def write_indexes(indexes: list[int]) -> bytes:
    return b"\0" if indexes == [0] else b"".join(write_varint(2 * number) for number in (len(indexes), *indexes))


def check_message(data: bytes, descriptor: Any = None) -> None:
    """Walks the fields without parsing them, and into those that are messages. Raises BadValue."""
    levels = [(descriptor, len(data))]  # each open message, and where it must end at the latest
    position = 0
    while levels:
        owner, end = levels[-1]
        if position > end:
            raise malformed()
        if position == end:
            levels.pop()
            continue
        tag, position = read_varint(data, position)
        number, wire_type = divmod(tag, 8)
        field = owner.fields_by_number.get(number) if owner and number < 2**29 else None
        inner = field.message_type if field else None
        if number and wire_type == _VARINT:
            position = read_varint(data, position)[1]
        elif number and wire_type in _WIDTHS:
            position += _WIDTHS[wire_type]
        elif number and wire_type == _DELIMITED:
            size, position = read_varint(data, position)
            if inner:
                levels.append((inner, position + size))
            else:
                position += size
        elif number and wire_type == _GROUP:
            levels.append((inner, end))
        elif wire_type == _END_OF_GROUP and len(levels) > 1:
            levels.pop()
        else:
            raise malformed()
        if len(levels) > MOST_DEPTH:
            raise too_deep()


def begins_delimited(head: bytes) -> bool:
    """Whether a file's first bytes are messages, each after its length. One in a frame is taken on trust."""
    position = whole = 0
    try:
        while whole < _MESSAGES_TO_TRY and position < len(head):
            size, start = read_varint(head, position)
            position = start + size
            if position > len(head):
                break
            if not head.startswith(b"\0\0", start):
                check_message(head[start:position])
            whole += 1
    except BadValue:
        return False
    return whole == _MESSAGES_TO_TRY or (whole > 0 and position == len(head))
