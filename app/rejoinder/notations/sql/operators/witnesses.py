"""The events behind the rows of a relation. Only a row that is emitted pays for naming them."""

from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.order import MOST_CAUSES

# A window's row has (serial, id) of its event. Any other has Witnesses or Both, which stay the same while it does.
Why: TypeAlias = Any
UNKNOWN = (0, "")  # of a row that was saved without its event's id


class Witnesses:
    """Of a group, or of equal rows. It counts what is behind each of their rows, in the order in which they came."""

    __slots__ = ("counts",)

    def __init__(self) -> None:
        self.counts: dict[Why, int] = {}

    def add(self, why: Why, times: int) -> None:
        if count := self.counts.get(why, 0) + times:
            self.counts[why] = count
        else:
            del self.counts[why]


class Both(NamedTuple):
    left: Why
    right: Why


def ids_behind(why: Why) -> list[str]:
    """Of the latest events, oldest first."""
    found: set[tuple[int, str]] = set()
    _gather(why, found)
    return [identity for _, identity in sorted(found)[-MOST_CAUSES:]]


def _gather(why: Why, found: set[tuple[int, str]]) -> None:
    if type(why) is tuple:
        found.add(why)
    elif type(why) is Both:
        _gather(why.left, found)
        _gather(why.right, found)
    else:
        enough = len(found) + MOST_CAUSES
        for inner, count in islice(reversed(why.counts.items()), MOST_CAUSES):
            if count > 0 and type(inner) is tuple:
                found.add(inner)
            elif count > 0 and len(found) < enough:
                _gather(inner, found)
