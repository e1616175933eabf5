"""What is stored for one key. The workers tell, by `look_up`. Where they cannot, the changelogs are read."""

from collections.abc import Iterable, Iterator
from typing import Any

from rejoinder.cluster.lookups import Found, Question
from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import key_text
from rejoinder.inquiry import stored
from rejoinder.inquiry.live import LiveService
from rejoinder.inquiry.typed_keys import TooMany, keys_for
from rejoinder.kernel.packing import as_key, pack
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.types import Type
from rejoinder.notations.rules.correlations import Correlation
from rejoinder.notations.rules.operators.bridges import alias_table
from rejoinder.notations.rules.operators.sessions import KEY, SESSIONS, tables_of
from rejoinder.sections.object_state import INSTANCES, owner_id

MOST_SCANNED = 50_000  # rows of a table that is not by key; its task waits meanwhile


def sessions(
    live: LiveService, compiled: Compiled, correlation: str | None, key: str | None
) -> Iterable[dict[str, Any]]:
    """Without a key, all of them."""
    if key is not None:
        services = (each for each in compiled.program.services if stored.session_states(compiled, each, correlation))
        answers = [live.ask(Question(service, "sessions", correlation, key)) for service in services]
        if None not in answers:
            return [session for answer in answers for session in answer or ()]
    return stored.sessions(compiled, live.stores, correlation, key)


def instances(live: LiveService, compiled: Compiled, kind: BusinessObject, key: str | None) -> Iterable[dict[str, Any]]:
    """Without a key, all of them."""
    service = stored.owner_service(compiled, kind)
    answer = None if key is None else live.ask(Question(service, "instances", kind.name, key))
    return stored.instances(compiled, live.stores, kind, key) if answer is None else answer


def history(live: LiveService, compiled: Compiled, kind: BusinessObject, key: str | None) -> Found:
    """The changelogs count only until the history that the first release kept there has moved to its topic."""
    has_moved = live.ask(Question(stored.owner_service(compiled, kind), "history", kind.name, "")) is not None
    return stored.history(compiled, (lambda service: ()) if has_moved else live.stores, kind, key, live.history())


def look_up(question: Question, store: Store, writer: Compiled) -> Found | None:
    """In the store of a running task, right after a checkpoint. It changes nothing. None if it would take long."""
    try:
        if question.subject == "sessions":
            return list(_sessions(question, store, writer))
        if question.subject == "instances":
            return list(_instances(question, store, writer))
        return None if any(True for _ in store.history()) else []
    except TooMany:
        return None


def _sessions(question: Question, store: Store, writer: Compiled) -> Iterator[dict[str, Any]]:
    service, text = question.service, question.key
    for name, state in stored.session_states(writer, service, question.name).items():
        assert state.correlation
        owner = OperatorId(SESSIONS, name, service=service)
        tables = tables_of(owner)
        keys = {
            tables.open: _open_keys(store, owner, state.correlation, text),
            tables.closed: [serial for serial, row in _scan(store, tables.closed) if key_text(row[KEY]) == text],
        }
        for purpose, table in store.specs[owner].tables.items():
            shown = (stored.shown_session(state, service, purpose, row) for _, row in _rows(store, table, keys[table]))
            yield from (session for session in shown if text in session["keys"])


def _open_keys(store: Store, owner: OperatorId, correlation: Correlation, text: str) -> list[Any]:
    bands: dict[int, list[Type]] = {}
    for link in (link for member in correlation.members.values() for link in member.links):
        bands[link.band] = [part.type.item if link.each else part.type for part in link.parts]
    if not correlation.bridged:
        return [_lone(key) for types in bands.values() for key in keys_for(text, types)]
    table = alias_table(owner)
    if any(member.partition for member in correlation.members.values()):  # the text does not give that value
        aliases = [as_key(alias) for alias, _ in _scan(store, table) if key_text(alias) == text]
    else:
        aliases = [(0, band, key) for band, types in bands.items() for key in keys_for(text, types)]
    return [_session_key(store, table, alias) for alias in aliases]


def _session_key(store: Store, aliases: str, alias: Any) -> Any:
    while (key := as_key(store.peek(aliases, alias))) not in (None, alias):
        alias = key
    return alias


def _instances(question: Question, store: Store, writer: Compiled) -> Iterator[dict[str, Any]]:
    kind = writer.context.objects.get(question.name or "")
    if kind and (spec := store.specs.get(owner_id(kind))):
        keys = map(_lone, keys_for(question.key, list(kind.key.values()))) if kind.key else [()]
        for key, row in _rows(store, spec.tables[INSTANCES], keys):
            if (shown := stored.key_if_wanted(kind, key, question.key)) is not None:
                yield stored.shown_instance(kind, shown, row)


def _lone(key: tuple[Any, ...]) -> Any:
    return key[0] if len(key) == 1 else key


def _rows(store: Store, table: str, keys: Iterable[Any]) -> Iterator[tuple[Any, Row]]:
    for key in {pack(key): key for key in keys}.values():
        if (row := store.peek(table, key)) is not None:
            yield key, row


def _scan(store: Store, table: str) -> Iterator[tuple[Any, Any]]:
    if store.size(table) > MOST_SCANNED:
        raise TooMany
    return store.peek_at_all(table)
