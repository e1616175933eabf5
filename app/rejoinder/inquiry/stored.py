"""Reads sessions and business objects out of the rows that a service's tasks have stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import key_text
from rejoinder.inquiry.showing import show_key, show_time, show_values, texts_in
from rejoinder.kernel.history import Updates
from rejoinder.kernel.packing import as_key, pack, unpack
from rejoinder.kernel.state import table_name
from rejoinder.kernel.store import Store
from rejoinder.model import values
from rejoinder.model.business_objects import BusinessObject
from rejoinder.notations.rules.correlations import Correlations
from rejoinder.notations.rules.operators.sessions import ALIASES, EXTRAS, KEY, LAST, RULES
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.patterns.rule_code import RuleWriter, WrittenRules
from rejoinder.sections.instances import UPDATED, VALUES
from rejoinder.sections.objects import owner_id

# Gives each partition of a service: its rows, and the application that wrote them.
Stores: TypeAlias = Callable[[str], Iterable[tuple[Store, Compiled]]]


def sessions(compiled: Compiled, stores: Stores, correlation: str | None, key: str | None) -> Iterator[dict[str, Any]]:
    """A session in which no rule has anything to remember may not be stored, and is then not among them."""
    names = [name for name in compiled.context.of(Correlations) if correlation in (None, name)]
    operators = {operator.name for operator in compiled.plan.operators}
    for service in compiled.program.services:
        here = [name for name in names if f"sessions {name} in {service}" in operators]
        for store, writer in stores(service) if here else ():
            for name, state, suffix in ((n, *form) for n in here for form in (("open", ""), ("closed", " closed"))):
                for packed in store.unclaimed(table_name("sessions", name) + suffix).values():
                    row = store.logs.unpack(packed)
                    for twins in _twins(writer, f"sessions {name} in {service}"):
                        twins.take_apart(row[RULES])
                    aliases = (row[EXTRAS] or {}).get(ALIASES)
                    keys = [key_text(as_key(alias)) for alias in (aliases.entries if aliases else [row[KEY]])]
                    if key is None or key in keys:
                        rules = {
                            rule: _slots(writer.context.of(WrittenRules).get(rule), s, row[LAST])
                            for rule, s in row[RULES].items()
                        }
                        found = {"correlation": name, "key": keys[0], "keys": keys, "service": service, "state": state}
                        yield found | {"last": show_time(row[LAST]), "rules": rules}


def _twins(compiled: Compiled, operator: str) -> Sequence[Twins]:
    return next((each.twins for each in compiled.plan.operators if each.name == operator), [])


def _slots(rule: RuleWriter | None, slots: list[Any], now: int) -> dict[str, Any]:
    """Aggregates are as of the session's last event."""
    found: dict[str, dict[str, Any]] = {"ports": {}, "timers": {}, "aggregates": {}, "firings": {}, "silent": {}}
    if not rule:  # a Python service
        return {"memory": unpack(slots[0])}

    def held(owner: object, purpose: str = "") -> Any:
        return None if (at := rule.layout.slot(owner, purpose)) is None else slots[at]

    for node in rule.top.all_nodes():
        found["ports"] |= {f"{node.path}.{n}": show_time(held(p)[0]) for n, p in node.ports.items() if held(p)}
        if held(node, "running"):
            found["timers"][node.path] = show_time(held(node, "running")[0])
        if held(node, "firings"):
            found["firings"][node.path] = held(node, "firings")
        if held(node, "silent"):
            found["silent"][node.path] = show_time(held(node, "silent"))
    for aggregate in (aggregate for pattern in rule.top.family() for aggregate in pattern.aggregates):
        if held(aggregate) is not None and aggregate.value.op != "tuple":
            reads = (
                p.text
                for e in rule.top.expressions()
                for p in e.walk()
                if p.op == "field" and p.value[0] is aggregate.binder
            )
            result = aggregate.aggregator.result(held(aggregate), now)
            found["aggregates"][next(reads, aggregate.binder.label)] = values.write(
                aggregate.binder.fields["result",], result
            )
    return {part: entries for part, entries in found.items() if entries}


def _owner_stores(compiled: Compiled, stores: Stores, kind: BusinessObject) -> Iterator[Store]:
    service = next(operator.service for operator in compiled.plan.operators if operator.id == owner_id(kind))
    return (store for store, _ in stores(service or ""))


def _key_if_wanted(kind: BusinessObject, stored: Any, wanted: str | None) -> dict[str, Any] | None:
    key = show_key(kind, [stored] if len(kind.key) == 1 else stored)
    return key if wanted in (None, ",".join(texts_in(key))) else None


def instances(compiled: Compiled, stores: Stores, kind: BusinessObject, key: str | None) -> Iterator[dict[str, Any]]:
    for store in _owner_stores(compiled, stores, kind):
        for stored, packed in store.unclaimed(owner_id(kind).table()).items():
            if (shown := _key_if_wanted(kind, stored, key)) is not None:
                row = store.logs.peek(packed)
                yield {
                    "object": kind.name,
                    "key": shown,
                    "time": show_time(row[UPDATED]),
                    "values": show_values(kind, row[VALUES]),
                }


def history(
    compiled: Compiled, stores: Stores, kind: BusinessObject, key: str | None, recorded: Iterable[Updates]
) -> list[dict[str, Any]]:
    """Every update that is kept, oldest first. `values` is null where the instance was deleted or expired.

    `recorded` must be read only when it is gone through: after the changelogs, from which history may be moving to it.
    """
    stored = (updates for store in _owner_stores(compiled, stores, kind) for updates in store.history())
    found = {}
    for updates in chain(stored, recorded):
        if updates.object == kind.name and (shown := _key_if_wanted(kind, updates.instance, key)) is not None:
            for at, (time, held) in enumerate(updates.entries):
                found[time, updates.serial, at, pack(updates.instance)] = shown, held
    return [
        {"object": kind.name, "key": shown, "time": show_time(order[0]), "values": show_values(kind, held)}
        for order, (shown, held) in sorted(found.items())
    ]
