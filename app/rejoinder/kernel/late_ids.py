"""How lateness travels: on the id of a late event, and on the ids of all that follows from it.

Ids are already kept wherever a cause is, so state and batches with nothing late hold nothing more.
"""

from collections.abc import Iterable
from typing import Any

from rejoinder.model.types import ID, TIME, Event
from rejoinder.native import any_late


class LateId(str):
    """Equal to the plain id. `lag` is how long after its own time the event was handled; it is 0 where the event is
    on time itself and only has a late cause."""

    lag: int

    def __new__(cls, identity: str, lag: int = 0) -> "LateId":
        marked = super().__new__(cls, identity)
        marked.lag = lag
        return marked


def as_late(event: Event, now: int) -> Event:
    """An input that is handled after its own time."""
    return (*event[:ID], LateId(event[ID], now - event[TIME]), *event[ID + 1 :])


def unmarked(event: Event) -> tuple[Any, ...]:
    """The event as it leaves the engine."""
    return (*event[:ID], str(event[ID]), *event[ID + 1 :])


def plain_id(identity: str | None) -> str | None:
    return identity and str(identity)


def own_time(identity: str | None, handled: int) -> int:
    return handled - identity.lag if type(identity) is LateId else handled


def following(identity: str, cause: str | None, earlier: Iterable[Any] = ()) -> str:
    """The id of what a step makes. It lags as the step's `cause` does; `earlier` causes pass on only the mark."""
    if type(cause) is LateId:
        return LateId(identity, cause.lag)
    return LateId(identity) if earlier and any_late(earlier) else identity


def with_mark(provenance: tuple[Any, ...]) -> tuple[Any, ...]:
    """That of a response with a late cause, which need not be among those that it names."""
    return (*(provenance or (None,)), LateId(""))


def is_marked(provenance: tuple[Any, ...]) -> bool:
    return type(provenance[-1]) is LateId and len(provenance) > 1
