"""Finds the events that a signal's aggregates counted.

An aggregate that was read in the signal's own step is asked only when the signal fires. A node that may have read one
earlier keeps the ids among its bindings, since the window has moved on by then.
"""

from collections.abc import Iterable, Iterator

from rejoinder.expressions import operations
from rejoinder.expressions.tree import Binder, Expr, const, each, operation
from rejoinder.model.types import BOOLEAN, LONG, STRING, list_of
from rejoinder.notations.rules.patterns.graph import COUNTED, Aggregate, Node, Pattern

IDS, ROWS_WITH_IDS = "ids", "rows_with_ids"  # fields of an aggregate, beside its result
_LIST = list_of(STRING).or_null()


def counted_in(exprs: Iterable[Expr], top: Pattern) -> list[Expr]:
    """For each aggregate that they read, the ids of its events."""
    aggregates = {aggregate.binder: aggregate for aggregate in top.all_aggregates()}
    found = [ids for expr in exprs for ids in _counted(expr, aggregates)] if aggregates else []
    return [ids for at, ids in enumerate(found) if ids not in found[:at]]


def counted_by(node: Node, top: Pattern) -> list[Expr]:
    return counted_in((condition for condition, _ in node.conditions), top)


def evidence_of(signal: Node, top: Pattern) -> list[Expr]:
    assert signal.after
    at_hand, found = _in_same_step(signal), []
    for node in signal.after.ancestors:
        counted = counted_by(node, top)
        if node in at_hand and all(ids.op == "field" for ids in counted):
            found += counted
        elif counted:
            found.append(_field(node.binder, COUNTED))
    return found + [ids for ids in counted_in(signal.expressions(), top) if ids not in found]


def _in_same_step(node: Node) -> set[Node]:
    """Its ancestors that are sure to have been activated in the step that triggers it."""
    if not node.acts_at_once or not node.after or len(node.after.ports) > 1:
        return set()
    before = node.after.ports[0].node
    return {before} | _in_same_step(before)


def _counted(expr: Expr, aggregates: dict[Binder, Aggregate]) -> Iterator[Expr]:
    rows = expr.args[1] if expr.op == "each" else expr
    aggregate = aggregates.get(rows.value[0]) if rows.op == "field" else None
    if aggregate and aggregate.value.op == "tuple":
        yield _passing(expr, aggregate)
    elif aggregate and rows is expr:
        yield _field(aggregate.binder, IDS)
    else:
        for part in expr.args:
            yield from _counted(part, aggregates)


def _passing(scan: Expr, aggregate: Aggregate) -> Expr:
    """For an aggregate that goes through its events each time. If it reads a variable from around it, it has counted
    them for several values, and all are named."""
    value, _, where = scan.args
    inner = [part.value for part in scan.walk() if part.op == "each"]
    if any(part.op == "local" and part.value not in inner for part in scan.walk()):
        return _field(aggregate.binder, IDS)
    row = Expr("local", STRING, value=scan.value)
    counts = Expr("and", BOOLEAN, (where, operation("not", BOOLEAN, operations.is_null(value))))
    return each(row, operation("item", STRING, row, const(-1, LONG)), _field(aggregate.binder, ROWS_WITH_IDS), counts)


def _field(binder: Binder, name: str | int) -> Expr:
    return Expr("field", _LIST, value=(binder, (name,)))
