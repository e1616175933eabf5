"""Checks sinks, and compiles the values that they take from an event."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from rejoinder.expressions.conversions import as_text
from rejoinder.expressions.emitter import function_of_event
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.expressions.values import read_value
from rejoinder.formats.catalogue import find_format
from rejoinder.formats.envelope.format import ENVELOPE
from rejoinder.kernel.failures import CannotDo
from rejoinder.model.channels import Sink
from rejoinder.model.declarations import SinkDeclaration
from rejoinder.model.document import Node, Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, nearest
from rejoinder.model.settings import Setting
from rejoinder.model.types import STRING, TYPE, Event, EventType
from rejoinder.sections.context import Context
from rejoinder.sections.deliveries import read_delivery
from rejoinder.sections.sources import topic_setting

DEFAULT_SINK = "responses"
KeyOf = Callable[[Event], str | None]


def read_sinks(context: Context, origins: Iterable[str]) -> tuple[dict[str, Sink], dict[str, KeyOf]]:
    application = context.application
    if not application.sinks and not application.sinks.broken:
        topic = Setting(f"{application.name}.responses", application.name.place)
        return {DEFAULT_SINK: Sink(DEFAULT_SINK, topic, ENVELOPE.name, None)}, {}
    sinks, keys = {}, {}
    for name, declared in application.sinks.items():
        with context.problems.part():
            sinks[name.text] = sink = _sink(context, name, declared, origins)
            if declared.key is not None:
                keys[name.text] = value_of_event(context, declared.key, sink.types or (), _as_key)
    return sinks, keys


def _as_key(expr: Expr) -> Expr:
    return as_text(expr) if expr.literal is None else Expr("const", STRING, value=expr.literal.text)


def _sink(context: Context, name: Scalar, declared: SinkDeclaration, origins: Iterable[str]) -> Sink:
    form = find_format(declared.format, "sink")
    listed = []
    for written in declared.types:
        with context.problems.part():
            listed.append(context.types.find(written, written.place))
    if len(listed) < len(declared.types):
        raise AlreadyReported
    kinds = tuple(dict.fromkeys(kind for parent in listed for kind in context.types.family(parent)))
    heard = read_origins(declared.origins, origins)
    delivery = read_delivery(name, declared, kinds, partial(value_of_event, context), context.problems)
    if declared.topic is not None:
        return Sink(name.text, topic_setting(declared.topic), form.name, kinds, heard, name.place)
    outbox = Setting(f"{context.application.name}.{topic_setting(name)}.outbox", name.place)
    return Sink(name.text, outbox, ENVELOPE.name, kinds, heard, name.place, delivery)


def read_origins(written: Sequence[Scalar] | None, known: Iterable[str]) -> frozenset[str] | None:
    for name in written or ():
        if name not in known:
            raise Mistake(f"there is no source or service `{name}`", name.place, nearest(name, known))
    return None if written is None else frozenset(name.text for name in written)


def value_of_event(
    context: Context, node: Node, kinds: Sequence[EventType], finish: Callable[[Expr], Expr]
) -> Callable[[Event], Any]:
    """Compiles a literal or `=` expression for each of the types. `finish` brings it to the type that is wanted.

    A value that cannot be worked out is null.
    """
    functions = {}
    for kind in kinds:
        event = Binder.of_event(kind)
        expr = finish(read_value(node, Scope.of_event(context, event, objects=False)))
        functions[kind.name] = function_of_event(expr, event, node.place)

    def of_event(event: Event) -> Any:
        try:
            return functions[event[TYPE]](event)
        except (CannotDo, ArithmeticError):
            return None

    return of_event
