"""Whatever a step raises becomes a dead letter. This says why, and bounds what a step may build.

The bounds are fixed, so that the same steps fail on every machine, long before its memory or its stack is full.
"""

from typing import Any

from rejoinder.model.values import BadValue

MOST_SIZE = 16_000_000  # characters and items in one value
MOST_DEPTH = 128
MOST_MISSES = 100_000  # combinations that one event is tried in, and that do not fit
_LONGEST_REASON = 1000
_PLAINLY: dict[type, str] = {MemoryError: "a value is too large", RecursionError: "a value is nested too deeply"}


class CannotDo(Exception):
    """A step cannot be done. It becomes a dead letter, and the other steps run."""


def reason_of(why: object) -> str:
    """Text that can be stored, whatever it is given."""
    try:
        text = str(why)
    except Exception:  # the user's code may raise anything
        text = ""
    if type(why) is ValueError and "for integer string conversion" in text:
        text = "a whole number has too many digits to be written as text"
    elif isinstance(why, BaseException) and not isinstance(why, CannotDo | BadValue | OverflowError):
        text = _PLAINLY.get(type(why), f"{type(why).__name__}: {text}")
    return text[:_LONGEST_REASON].encode(errors="replace").decode()


def too_large() -> CannotDo:
    return CannotDo(f"a value would have more than {MOST_SIZE:,} characters or items")


def check_misses(misses: int) -> None:
    if misses > MOST_MISSES:
        raise CannotDo(
            f"this event was tried in more than {MOST_MISSES:,} combinations that do not fit; "
            "put an equality or a plain comparison first in the condition, or keep the events for less time"
        )


def check_size(value: Any) -> None:
    """For a list, map or record. A part counts each time that it occurs, as it does when it is packed."""
    level, size = [value], 0
    for _ in range(MOST_DEPTH):
        inner: list[Any] = []
        for part in level:
            kind = type(part)
            if kind in (str, bytes, list, tuple, dict):
                size += len(part)
                if size > MOST_SIZE:
                    raise too_large()
                inner += (*part, *part.values()) if kind is dict else part if kind in (list, tuple) else ()
        if not (level := inner):
            return
    raise CannotDo(f"a value would be nested more than {MOST_DEPTH} deep")
