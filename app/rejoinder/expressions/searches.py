"""Works out how an index can find the items that may meet a condition, and generates the functions for it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.emitter import Emitter, Reader
from rejoinder.expressions.gates import never_fails
from rejoinder.expressions.ordering import is_arithmetic, is_ordered, signs_of
from rejoinder.expressions.tree import COMPARISONS, Binder, Expr, Path, conjuncts
from rejoinder.kernel.indexes import Search


class Sides(NamedTuple):
    """Which fields of a binder an item and a probe have. The source from `read` calls them `item` and `probe`."""

    binder: Binder
    of_item: Callable[[Path], bool]
    of_probe: Callable[[Path], bool]
    read: Callable[[Unit], Reader]


def narrowing(conditions: Sequence[Expr], binder: Binder) -> list[Expr]:
    """The parts that read only that binder. None follows one that can fail: its dead letter must come."""
    found = []
    for test in (test for condition in conditions for test in conjuncts(condition)):
        parts = list(test.walk())
        is_own = all(read is binder for read, _ in test.fields())
        if is_own and test.fields() and not any(part.op in ("now", "object", "unknown") for part in parts):
            found.append(test)
        if not is_harmless(test):
            break
    return found


def is_harmless(test: Expr) -> bool:
    """Whether it makes no difference for which items the test is worked out."""
    return all(never_fails(part) or is_arithmetic(part) for part in test.walk())


def search_if_useful(conditions: Sequence[Expr], sides: Sides, is_time: Callable[[Path], bool]) -> Search | None:
    """For items that are forgotten in time, so that an order by any other field is likely to leave fewer."""
    tests = [test for test in narrowing(conditions, sides.binder) if not _reads_only(test, sides.of_probe)]
    tests.sort(key=lambda test: any(sides.of_item(path) and is_time(path) for _, path in test.fields()))
    return plan_search(tests, sides) if tests else None


def plan_search(tests: Sequence[Expr], sides: Sides) -> Search:
    """`tests` are `narrowing`."""
    filters, asked, equal, others = [], [], [], []
    for test in tests:
        if _reads_only(test, sides.of_item):
            filters.append(test)
        elif _reads_only(test, sides.of_probe):
            asked.append(test)
        elif pair := _equality(test, sides):
            equal.append(pair)
        elif _reads_only(test, lambda path: sides.of_item(path) or sides.of_probe(path)):
            others.append(test)
    field, signs = _order(others, sides)
    unit = Unit()
    emitter = Emitter(unit, {sides.binder: sides.read(unit)})
    with unit.block("def place(item)"):
        _write_key(emitter, filters, [own for own, _ in equal])
        unit.line(f"value = {emitter.value(field) if field else None}")
        unit.line(f"return {'None if value is None else ' if field and field.type.optional else ''}(key, value)")
    with unit.block("def key_of(probe)"):
        _write_key(emitter, asked, [other for _, other in equal])
        unit.line("return key")
    written = [tuple_of([f"lambda probe, item: {emitter.holds(sign)}" for sign in test]) for test in signs]
    return Search(*unit.finish(f"place, key_of, {tuple_of(written)}").bind())


def _write_key(emitter: Emitter, filters: Sequence[Expr], parts: Sequence[Expr]) -> None:
    for test in filters:
        emitter.unit.line(f"if not {emitter.holds(test)}: return None")
    emitter.unit.line(f"key = {tuple_of([emitter.value(part) for part in parts])}")
    for at, part in enumerate(parts):
        if part.type.optional:
            emitter.unit.line(f"if key[{at}] is None: return None")


def _reads_only(expr: Expr, has: Callable[[Path], bool]) -> bool:
    return all(has(path) for _, path in expr.fields())


def _equality(test: Expr, sides: Sides) -> tuple[Expr, Expr] | None:
    """The item's side, then the probe's."""
    if test.op == "==" and all(part.type.is_scalar for part in test.args):
        for own, other in (test.args, test.args[::-1]):
            if _reads_only(own, sides.of_item) and _reads_only(other, sides.of_probe):
                return own, other
    return None


def _order(tests: Sequence[Expr], sides: Sides) -> tuple[Expr | None, list[list[Expr]]]:
    """The item's field that comparisons read first, with the signs of each that reads no other. `!=` comes last, since
    it seldom leaves few."""
    field, found = None, []
    for test in sorted(tests, key=lambda test: test.op == "!="):
        own = [part for part in test.walk() if part.op == "field" and sides.of_item(part.value[1])]
        if test.op not in COMPARISONS or test.op == "==" or len(own) != 1 or not is_ordered(own[0].type):
            continue
        if (field or own[0]) == own[0] and (signs := signs_of(test, own[0].__eq__)) and _keeps_order(test):
            field = own[0]
            found.append(signs)
    return field, found


def _keeps_order(test: Expr) -> bool:
    """Not so for `!=` of real numbers: NaN differs from all, and is neither less nor greater."""
    return test.op != "!=" or all(part.type.kind not in ("float", "double") for part in test.args)
