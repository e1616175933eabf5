"""The ids of the latest events that an aggregate without a window has counted.

They lie in one string of bytes, which is packed and unpacked as a whole, and is taken apart only when a signal fires.
In a set whose sessions can merge, each id has its event's serial before it.
"""

from collections.abc import Callable
from heapq import merge

from rejoinder.kernel.order import MOST_CAUSES

_END = b"\xff"  # UTF-8 never has this byte
_SERIAL = 16  # digits
_SLACK = MOST_CAUSES + MOST_CAUSES // 4  # so that the oldest are cut off only now and then


def note(held: bytes | None, identity: str) -> bytes:
    entry = identity.encode("utf-8", "surrogatepass") + _END
    if held is None:
        return entry
    if len(held) >= _SLACK * len(entry) and (surplus := held.count(_END) - MOST_CAUSES) > 0:
        held = held.split(_END, surplus)[-1]
    return held + entry


def note_in_order(held: bytes | None, serial: int, identity: str) -> bytes:
    return note(held, f"{serial:0{_SERIAL}x}{identity}")


def ids(held: bytes | None, in_order: bool) -> list[str]:
    start = _SERIAL if in_order else 0
    return [entry[start:].decode(errors="surrogatepass") for entry in _latest(held or b"")]


def merged(older: bytes, newer: bytes) -> bytes:
    return _joined(list(merge(_latest(older), _latest(newer)))[-MOST_CAUSES:])


def if_possible(find: Callable[[], object]) -> object:
    """A condition may never come to an aggregate that fails, so naming its events must not fail either."""
    try:
        return find()
    except Exception:
        return None


def _latest(held: bytes) -> list[bytes]:
    return held.split(_END)[-MOST_CAUSES - 1 : -1]


def _joined(entries: list[bytes]) -> bytes:
    return _END.join(entries) + _END
