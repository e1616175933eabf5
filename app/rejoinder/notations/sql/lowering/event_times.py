"""Finds the attributes that hold an event's time, and so can stand for ROWTIME."""

from collections.abc import Iterator

from rejoinder.model.declarations import SourceDeclaration
from rejoinder.model.document import Scalar
from rejoinder.model.types import EventType
from rejoinder.sections.context import Context


def attributes_with_the_time(context: Context, kind: EventType) -> Iterator[str]:
    for source in context.application.sources.values():
        given = context.types.get(source.type) if source.type else None
        if given is None or given.is_a(kind) or kind.is_a(given):
            yield from (name for name in kind.attributes if is_read_as_time(source, name))
    if kind.time:
        yield kind.time


def is_read_as_time(source: SourceDeclaration, attribute: str) -> bool:
    given = source.fields.get(Scalar(attribute))
    path = given.field if given and given.field else attribute
    return source.time is not None and source.time.field.casefold() == path.casefold()
