"""Where events count as coming from."""

from collections.abc import Mapping

from rejoinder.model.channels import Source
from rejoinder.model.types import EventType

ENVELOPES = ""  # the name of the source that reads envelopes of any type from files


def unchecked_origin(source: str) -> str:
    """Where an event comes from while it may still be a copy."""
    return f"{source} unchecked"


def first_source_of(sources: Mapping[str, Source], kind: EventType) -> Source | None:
    """The source that an envelope of this type counts as coming from. One that names the type goes first."""
    giving = [source for source in sources.values() if source.name != ENVELOPES and kind in source.event_types()]
    return min(giving, key=lambda source: not (source.type or source.listed), default=None)
