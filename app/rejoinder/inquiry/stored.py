"""Reads sessions and business objects out of the rows that a service's tasks have stored."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import key_text
from rejoinder.inquiry.showing import show_key, show_time, show_values, texts_in
from rejoinder.kernel.history import Updates
from rejoinder.kernel.packing import as_key, pack, unpack
from rejoinder.kernel.state import OperatorId, StateSpec
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row
from rejoinder.model import values
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.calendars.lengths import format_hours
from rejoinder.notations.rules.correlations import Correlations
from rejoinder.notations.rules.migration.state import RuleState
from rejoinder.notations.rules.operators.sessions import ALIASES, EXTRAS, KEY, LAST, RULES, SESSIONS
from rejoinder.notations.rules.patterns.graph import Aggregate
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.restoring import restore
from rejoinder.sections.instances import UPDATED, VALUES
from rejoinder.sections.object_state import INSTANCES, owner_id

# Gives each partition of a service: its rows, and the application that wrote them.
Stores: TypeAlias = Callable[[str], Iterable[tuple[Store, Compiled]]]


def sessions(compiled: Compiled, stores: Stores, correlation: str | None, key: str | None) -> Iterator[dict[str, Any]]:
    """A session in which no rule has anything to remember may not be stored, and is then not among them."""
    for service in compiled.program.services:
        for store, writer in stores(service) if session_states(compiled, service, correlation) else ():
            restore(writer.plan, store, service)
            for name, state in session_states(writer, service, correlation).items():
                for purpose, row in _rows(store, store.specs[OperatorId(SESSIONS, name, service=service)]):
                    if key is None or key in _keys(row):
                        yield shown_session(state, service, purpose, row)


def shown_session(state: RuleState, service: str, purpose: str, row: Row) -> dict[str, Any]:
    """It changes the row. `purpose` is that of its table."""
    assert state.correlation
    keys = _keys(row)
    found = {"correlation": state.correlation.name, "key": keys[0], "keys": keys, "service": service}
    return found | {"state": purpose, "last": show_time(row[LAST]), "rules": _rules(state, row)}


def session_states(compiled: Compiled, service: str, wanted: str | None) -> dict[str, RuleState]:
    """By correlation set, in the order of the files."""
    states = (operator.state for operator in compiled.plan.operators_of(service))
    found = {state.correlation.name: state for state in states if isinstance(state, RuleState) and state.correlation}
    return {name: found[name] for name in compiled.context.of(Correlations) if name in found and wanted in (None, name)}


def _rows(store: Store, spec: StateSpec) -> Iterator[tuple[str, Row]]:
    for purpose, table in spec.tables.items():
        for packed in store.unclaimed(table).values():
            yield purpose, store.logs.unpack(packed)


def _keys(session: Row) -> list[str | None]:
    aliases = (session[EXTRAS] or {}).get(ALIASES)
    return list(map(key_text, dict.fromkeys(map(as_key, [session[KEY], *(aliases.entries if aliases else ())]))))


def _rules(state: RuleState, session: Row) -> dict[str, Any]:
    for twins in state.twins:
        twins.take_apart(session[RULES])
    return {name: _slots(state.rules[name], slots, session[LAST]) for name, slots in session[RULES].items()}


def _slots(rule: RuleWriter | None, slots: list[Any], now: int) -> dict[str, Any]:
    """Aggregates are as of the session's last event."""
    found: dict[str, dict[str, Any]] = {
        "ports": {},
        "timers": {},
        "paused": {},
        "aggregates": {},
        "firings": {},
        "silent": {},
    }
    if not rule:  # a Python service
        return {"memory": unpack(slots[0])}

    def held(owner: object, purpose: str = "") -> Any:
        return None if (at := rule.layout.slot(owner, purpose)) is None else slots[at]

    for node in rule.top.all_nodes():
        found["ports"] |= {f"{node.path}.{n}": show_time(held(p)[0]) for n, p in node.ports.items() if held(p)}
        if held(node, "running"):
            found["timers"][node.path] = show_time(held(node, "running")[0])
        if held(node, "paused"):
            found["paused"][node.path] = format_hours(held(node, "paused")[0])
        if held(node, "firings"):
            found["firings"][node.path] = held(node, "firings")
        if held(node, "silent"):
            found["silent"][node.path] = show_time(held(node, "silent"))
    for aggregate in rule.top.all_aggregates():
        if held(aggregate) is not None and aggregate.value.op != "tuple":
            result = aggregate.aggregator.result(held(aggregate), now)
            found["aggregates"][_as_written(rule, aggregate)] = values.write(aggregate.binder.fields["result",], result)
    return {part: entries for part, entries in found.items() if entries}


def _as_written(rule: RuleWriter, aggregate: Aggregate) -> str:
    parts = (part for expr in rule.top.expressions() for part in expr.walk() if part.op == "field")
    return next((part.text for part in parts if part.value[0] is aggregate.binder), aggregate.binder.label)


def owner_service(compiled: Compiled, kind: BusinessObject) -> str:
    return compiled.plan.specs[owner_id(kind)].routing.service


def _owner_stores(compiled: Compiled, stores: Stores, kind: BusinessObject) -> Iterator[Store]:
    return (store for store, _ in stores(owner_service(compiled, kind)))


def key_if_wanted(kind: BusinessObject, stored: Any, wanted: str | None) -> dict[str, Any] | None:
    key = show_key(kind, [stored] if len(kind.key) == 1 else stored)
    return key if wanted in (None, ",".join(texts_in(key))) else None


def instances(compiled: Compiled, stores: Stores, kind: BusinessObject, key: str | None) -> Iterator[dict[str, Any]]:
    spec = compiled.plan.specs[owner_id(kind)]
    for store in _owner_stores(compiled, stores, kind):
        for stored, packed in store.unclaimed(store.specs.get(spec.id, spec).tables[INSTANCES]).items():
            if (shown := key_if_wanted(kind, stored, key)) is not None:
                yield shown_instance(kind, shown, store.logs.peek(packed))


def shown_instance(kind: BusinessObject, key: dict[str, Any], row: Row) -> dict[str, Any]:
    return {"object": kind.name, "key": key, "time": show_time(row[UPDATED]), "values": show_values(kind, row[VALUES])}


def history(
    compiled: Compiled, stores: Stores, kind: BusinessObject, key: str | None, recorded: Iterable[Updates]
) -> list[dict[str, Any]]:
    """Every update that is kept, oldest first. `values` is null where the instance was deleted or expired.

    `recorded` must be read only when it is gone through: after the changelogs, from which history may be moving to it.
    """
    stored = (updates for store in _owner_stores(compiled, stores, kind) for updates in store.history())
    found = {}
    for updates in chain(stored, recorded):
        if updates.object == kind.name and (shown := key_if_wanted(kind, updates.instance, key)) is not None:
            for at, (time, held) in enumerate(updates.entries):
                found[time, updates.serial, at, pack(updates.instance)] = shown, held
    return [
        {"object": kind.name, "key": shown, "time": show_time(order[0]), "values": show_values(kind, held)}
        for order, (shown, held) in sorted(found.items())
    ]
