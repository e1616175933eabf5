"""Operators that keep no rows: they pass each on, multiply it, or look something up for it."""

from rejoinder.kernel.order import Item
from rejoinder.model.business_objects import BusinessObject
from rejoinder.notations.sql.operators.rows import Function
from rejoinder.notations.sql.operators.standard.flow import Arrival, RowChange, RowHandler
from rejoinder.notations.sql.operators.standard.keyed import Post


def passing(post: Post) -> RowHandler:
    def take(item: Item, arrival: Arrival) -> None:
        post.send(item, arrival.cause, None, [RowChange(arrival.row, arrival.times, arrival.causes)])

    return take


def extending(post: Post, extensions_of: Function) -> RowHandler:
    """Sends a row once for each of the tuples that it gives, with that tuple after it."""

    def take(item: Item, arrival: Arrival) -> None:
        _, row, causes, times, cause = arrival
        changes = [RowChange((*row, *more), times, causes) for more in extensions_of(row) or ()]
        post.send(item, cause, None, changes)

    return take


def looking_up(post: Post, kind: BusinessObject, condition: Function | None, preserved: bool) -> RowHandler:
    """Sends a row with the key and the attributes of its instance after it."""
    instances, nulls = post.wires.copy_of(kind.name), [None] * (len(kind.key) + len(kind.attributes))

    def take(item: Item, arrival: Arrival) -> None:
        key, values = arrival.key, instances.get(arrival.key)
        joined = None if values is None else (*arrival.row, *((key,) if len(kind.key) == 1 else key), *values)
        if joined and condition and not condition(joined):
            joined = None
        if post.wires.task.trace:
            post.note(item, key, f"finds {'a' if joined else 'no'} partner in {kind.name}", values or ())
        if joined or preserved:
            change = RowChange(joined or (*arrival.row, *nulls), 1, arrival.causes)
            post.send(item, arrival.cause, key, [change])

    return take
