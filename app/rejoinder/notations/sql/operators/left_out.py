"""Tells `explain` of the events that a query's conditions leave out before any state sees them."""

from collections.abc import Sequence
from typing import Any

from rejoinder.kernel.order import Handler, Item
from rejoinder.model.types import Event, Type
from rejoinder.model.values import write
from rejoinder.notations.sql.operators.results import Results
from rejoinder.notations.sql.operators.rows import Reading


def telling_what_is_left_out(handle: Handler, readings: Sequence[Reading], results: Results) -> Handler:
    """`readings` are those that `handle` gives the event to. Only a replay pays for this."""

    def tell(item: Item, event: Event) -> None:
        noted = results.faults.count()
        refusals = [_refusal(reading, event) for reading in readings]
        if None not in refusals and results.faults.count() == noted:
            values = {name: value for refusal in refusals for name, value in (refusal or {}).items()}
            results.note(item, "the event is left out, since a condition does not hold", values)
        results.faults.keep_first(noted)  # `handle` meets them again
        handle(item, event)

    return tell if results.is_traced else handle


def _refusal(reading: Reading, event: Event) -> dict[str, Any] | None:
    """The columns that the first condition to fail has read."""
    row = reading._replace(steps=()).row(event)
    for step in reading.steps:
        if row is None:
            break
        result = step.function(row)
        if not step.filters:
            row = result
        elif not result:
            columns = (part for part in step.expr.walk() if part.op == "field" and part.text)
            return {column.text: plain(column.type, row[column.value[1][0]]) for column in columns}
    return None


def plain(kind: Type, value: Any) -> Any:
    """A note must not fail where the query would not."""
    try:
        return write(kind, value)
    except OverflowError:
        return "a time out of range"
