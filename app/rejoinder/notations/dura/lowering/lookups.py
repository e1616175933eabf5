"""Plans how a query looks up the events, or the held combinations, that may fit those at hand."""

from collections.abc import Callable, Mapping, Sequence

from rejoinder.expressions.emitter import Reader
from rejoinder.expressions.searches import Sides, search_if_useful
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.kernel.indexes import Search
from rejoinder.notations.dura.lowering.reading import BEGIN_FIELD, END_FIELD, ORDER_FIELD


def search_for(
    conditions: Sequence[Expr],
    item: Mapping[Binder, str],
    probe: Mapping[Binder, str],
    reader: Callable[[str, Binder], Reader],
) -> Search | None:
    """The mappings have the source of each event's entry, which begins with `item` or `probe`."""
    both, events, entries = Binder("both"), [*item, *probe], {**item, **probe}

    def in_both(part: Expr) -> Expr | None:
        if part.op != "field" or part.value[0] not in entries:
            return None
        return Expr("field", part.type, value=(both, (events.index(part.value[0]), *part.value[1])))

    def read(path: Path) -> str:
        event = events[int(path[0])]
        return reader(entries[event], event)(path[1:])

    sides = Sides(both, lambda path: int(path[0]) < len(item), lambda path: int(path[0]) >= len(item), lambda _: read)
    tests = [condition.rewrite(in_both) for condition in conditions]
    return search_if_useful(tests, sides, lambda path: path[1] in (ORDER_FIELD, BEGIN_FIELD, END_FIELD))


def by_ties(bound: Sequence[Binder], others: Sequence[Binder], conditions: Sequence[Expr]) -> list[Binder]:
    """The others, so that each next one is tied to those before it by an equality, if any is."""
    equated = [{binder for binder, _ in test.fields()} for test in conditions if test.op == "=="]
    order = list(bound)
    while left := [other for other in others if other not in order]:
        tied = (other for other in left if any({other} < read <= {other, *order} for read in equated))
        order.append(next(tied, left[0]))
    return order[len(bound) :]
