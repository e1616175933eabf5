"""Checks sources, and adds the operators that drop copies."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, tzinfo
from operator import itemgetter

from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Binder
from rejoinder.expressions.values import duration_literal, read_duration
from rejoinder.formats.catalogue import find_format
from rejoinder.formats.envelope.format import ENVELOPES_OR_AVRO
from rejoinder.formats.source_checks import check_source
from rejoinder.kernel.dealing import by_part
from rejoinder.kernel.order import Handler, Item
from rejoinder.kernel.state import OperatorId
from rejoinder.model.channels import Sink, Source, TimeRule
from rejoinder.model.declarations import SourceDeclaration, SourceField, TimeSettings
from rejoinder.model.document import Entries, Items, Scalar
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.settings import Setting
from rejoinder.model.times import HOUR, MINUTE, SECOND, format_duration
from rejoinder.model.types import ID, Event, EventType
from rejoinder.model.zones import find_zone
from rejoinder.planner.operators import KEY, Intake, Operator, Output, Route, Wires
from rejoinder.planner.origins import ENVELOPES, unchecked_origin
from rejoinder.planner.past import Past
from rejoinder.planner.state import State
from rejoinder.sections import meters
from rejoinder.sections.context import Context
from rejoinder.sections.deliveries import read_file, read_intake
from rejoinder.sections.recent import RecentKeys

DEFAULT_SOURCE = "events"
AUTO = "auto"
MAX_LATENESS = 5 * MINUTE
DELIVERY_TIMEOUT = 2 * MINUTE  # for which a Kafka producer tries, unless it is told otherwise
_KEYS_OF_FIELD = {"timestamp": ("unit", "format", "zone"), "date": ("unit", "format", "zone"), "duration": ("unit",)}


def read_sources(context: Context) -> dict[str, Source]:
    application = context.application
    if not application.sources and not application.sources.broken:
        return {DEFAULT_SOURCE: replace(envelope_source(context), name=DEFAULT_SOURCE)}
    sources, paths = {}, dict[str, Scalar]()
    for name, declared in application.sources.items():
        with context.problems.part():
            check_source(declared, find_format(declared.format, "source"), context.problems)
            http, file = read_intake(declared, paths, context.problems), read_file(name, declared, context.problems)
            sources[name.text] = replace(_source(context, name, declared), http=http, file=file)
    return sources


def envelope_source(context: Context) -> Source:
    name = context.application.name
    source = Source(
        ENVELOPES, Setting(f"{name}.events", name.place), ENVELOPES_OR_AVRO.name, _labels(list(context.types))
    )
    return _timed(context, source, context.application.time)


def _labels(kinds: list[EventType]) -> dict[str, EventType]:
    return {label: kind for kind in kinds for label in (kind.full_name, kind.name)}


def _timed(context: Context, source: Source, own: TimeSettings) -> Source:
    general = context.application.time

    def span(key: str, may_be_auto: bool = False) -> int | None:
        found = None
        for written in filter(None, (getattr(general, key), getattr(own, key))):
            with context.problems.part():
                found = None if may_be_auto and written == AUTO else read_duration(written, Scope(context), key)
        return found

    lateness, idle, limit, ahead = span("lateness", True), span("idle", True), span("max_lateness"), span("max_ahead")
    if limit is not None and (written := own.max_lateness or general.max_lateness):
        if limit < SECOND:
            context.problems.error("`max_lateness` cannot be less than 1s", written.place, "set `lateness` instead")
        elif lateness is not None and own.max_lateness:
            context.problems.error("`max_lateness` goes only with `lateness: auto`", written.place)
    least = SECOND if lateness is None else lateness
    return replace(
        source,
        lateness=least,
        max_lateness=(limit or MAX_LATENESS) if lateness is None else 0,
        idle=least if idle is None else idle,
        patience=DELIVERY_TIMEOUT if idle is None else 0,
        late=own.late or general.late or "process",
        max_ahead=HOUR if ahead is None else ahead,
    )


def unless_fed_back(source: Source, sinks: Mapping[str, Sink]) -> Source:
    """An application's own responses come back later than any lateness, so they would raise it to its limit."""
    for sink in sinks.values():
        if sink.topic.written == source.topic.written and (
            sink.types is None or any(kind.is_a(taken) for kind in source.event_types() for taken in sink.types)
        ):
            return replace(source, max_lateness=0, patience=0)
    return source


def _source(context: Context, name: Scalar, declared: SourceDeclaration) -> Source:
    _check_keys(declared)
    time = _time_rule(declared.time, "", UTC) if declared.time else None
    ruled = {key.text: own for key, own in declared.fields.items() if own.unit or own.format or own.zone}
    source = Source(
        name.text,
        topic_setting(declared.topic),
        find_format(declared.format, "source").name,
        _types(context, declared),
        listed=declared.types is not None,
        type=context.types.find(declared.type, declared.type.place) if declared.type else None,
        type_from=declared.type_from and declared.type_from.text,
        fields={key.text: own.field.text for key, own in declared.fields.items() if own.field},
        rules={key: _time_rule(own, key, time.zone if time else UTC) for key, own in ruled.items()},
        columns=None if declared.columns is None else tuple(column.text for column in declared.columns),
        time=time,
        start=_start(declared.start),
        dedupe=read_duration(declared.dedupe, Scope(context), "dedupe") if declared.dedupe else None,
        place=name.place,
    )
    if source.type:
        source = replace(source, types=_labels([source.type]))
    if declared.table:
        entity = context.objects.find(declared.table)
        if entity.section != "entities":
            raise Mistake(f"`table` needs an entity, and {entity.name} is none", declared.table.place)
        source = replace(source, table=entity.table_types(), types={})
    _check_against_types(context, source, declared)
    return _timed(context, source, declared)


def _check_keys(declared: SourceDeclaration) -> None:
    for key, others in (
        ("type", ("type_from", "types", "table")),
        ("table", ("type_from", "types", "dedupe", "start")),
    ):
        if key in declared.given and (other := next((o for o in others if o in declared.given), None)):
            raise Mistake(f"`{other}` does not go with `{key}`", declared.given[other])


def _check_against_types(context: Context, source: Source, declared: SourceDeclaration) -> None:
    attributes = {attribute for kind in source.event_types() for attribute in kind.attributes}
    for key in declared.fields:
        if key not in attributes:
            context.problems.error(
                f"no type of this source has an attribute `{key}`", key.place, nearest(key, attributes)
            )
        elif key in source.rules:
            _check_rule(context, source, key, declared.fields[key])
    if declared.dedupe is not None and not any(kind.id for kind in source.event_types()):
        cause = "`dedupe` drops nothing, because no type of this source declares an `id`"
        context.problems.warn(cause, declared.given["dedupe"], "add `id: attribute` to the event type")


def _check_rule(context: Context, source: Source, name: Scalar, own: SourceField) -> None:
    for held in {kind.attributes[name].type.kind for kind in source.event_types() if name in kind.attributes}:
        allowed = _KEYS_OF_FIELD.get(held, ())
        for key in (key for key in own.given if key not in ("field", *allowed)):
            hint = "a timestamp or a date takes `unit`, `format` and `zone`, and a duration takes `unit`"
            context.problems.error(f"`{key}` does not go with `{name}`, which is {held}", own.given[key], hint)


def topic_setting(written: Scalar) -> Setting:
    topic = Setting(written.text, written.place)
    fits = len(written) <= 249 and written.isascii() and all(c.isalnum() or c in "._-" for c in written)
    if topic.is_fixed and (not fits or written in ("", ".", "..")):
        raise Mistake(f"`{written}` cannot name a topic", written.place, "use letters, digits, `.`, `_` and `-`")
    return topic


def _types(context: Context, declared: SourceDeclaration) -> dict[str, EventType]:
    written, found = declared.types, dict[str, EventType]()
    if written is None:
        return _labels(list(context.types))
    listed = written if isinstance(written, Items) else [written]
    for label, name in written.items() if isinstance(written, Entries) else [(None, name) for name in listed]:
        with context.problems.part():
            if not isinstance(name, Scalar):
                raise Mistake("expected the name of an event type here", name.place)
            kind = context.types.find(name, name.place)
            found |= _labels(context.types.family(kind)) if label is None else {label.text: kind}
    return found


def _time_rule(declared: SourceField, attribute: str, usual_zone: tzinfo) -> TimeRule:
    try:
        zone = find_zone(declared.zone) if declared.zone else usual_zone
    except ValueError as error:
        raise Mistake(str(error), declared.given["zone"]) from None
    where = declared.field.text if declared.field else attribute
    return TimeRule(where, declared.unit, declared.format and declared.format.text, zone)


def _start(written: Scalar | None) -> str | int:
    if written is None or written in ("earliest", "latest"):
        return written.text if written else "earliest"
    try:
        return duration_literal(written)
    except Mistake:
        raise Mistake(f"`start` is `earliest`, `latest` or a duration, not `{written}`", written.place) from None


def dedupe_operator(source: Source) -> Operator | None:
    kinds = [kind for kind in source.event_types() if kind.id]
    span, owner = source.dedupe, OperatorId("dedupe", source.name)
    if span is None or not kinds:
        return None

    def bind(wires: Wires) -> Mapping[str, Handler]:
        is_first = RecentKeys(wires.task.store, owner.table(), wires.stage, by_part(itemgetter(1))).first
        tally = wires.task.counts

        def handler(kind: EventType) -> Handler:
            publish = wires.publisher(kind)

            def handle(item: Item, event: Event) -> None:
                if is_first((kind.name, event[ID]), item[0], span, True):
                    publish(item[0], item[1], item[2], item[3], tuple(event), None)
                else:
                    tally[meters.DUPLICATES] += 1
                    if wires.task.trace:
                        wires.task.trace(item, "", None, owner.title, "duplicate", {"event": event})

            return handle

        return {kind.name: handler(kind) for kind in kinds}

    return Operator(
        owner,
        bind,
        None,
        [],
        [Intake(kind, Route(KEY, (Binder.of_event(kind).read(ID),))) for kind in kinds],
        [Output(kind) for kind in kinds],
        key="the event's id",
        bound=f"an id is kept for {format_duration(span)}",
        state=State(holds_events=False, past=Past(span)),
        place=source.place,
        hears=frozenset([unchecked_origin(source.name)]),
        origin=source.name,
    )
