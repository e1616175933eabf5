"""Makes operators tell `TaskContext.trace` what reaches them and what they make. Only replays bind this."""

from collections.abc import Mapping

from rejoinder.expressions.emitter import function_of_event
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import Handler, Item, Provenance, Publish
from rejoinder.kernel.packing import as_key
from rejoinder.model.types import Event, EventType
from rejoinder.planner.operators import KEY, Intake, Operator, Traced


def telling_of_arrivals(task: TaskContext, operator: Operator, handlers: Mapping[str, Handler]) -> dict[str, Handler]:
    trace, changes = task.trace, {kind.changed: kind.name for kind in operator.objects}
    assert trace

    def telling(intake: Intake, handle: Handler) -> Handler:
        keyed = intake.route.how == KEY and operator.traced is not Traced.WITHOUT_KEY and intake.route.attributes
        parts = [function_of_event(part, part.value[0]) for part in intake.route.key] if keyed else []

        def tell(item: Item, event: Event) -> None:
            key = tuple(part(event) for part in parts) or None
            for rule in operator.rules:
                if intake.type in changes:
                    trace(item, rule, None, "", "update", {"object": changes[intake.type], "change": event})
                else:
                    trace(item, rule, key[0] if key and len(key) == 1 else key, "", "event", {"event": event})
            handle(item, event)

        is_shown = operator.traced is Traced.WITH_INTERNAL or not intake.type.internal
        return tell if intake.type in changes or is_shown else handle

    return {i.type.name: telling(i, handlers[i.type.name]) for i in operator.intakes if i.type.name in handlers}


def telling_of_events_made(task: TaskContext, kind: EventType, publish: Publish) -> Publish:
    trace = task.trace
    assert trace
    is_shown = not kind.internal or kind.name.endswith("$update") or kind.name.startswith("do ")
    what = "made" if is_shown else "passed"  # between the operators of one rule, or from a view

    def tell(
        time: int, lane: int, offset: int | bytes, path: bytes, event: Event, rule: str | None, why: Provenance = (), /
    ) -> None:
        if rule:
            key = as_key(why[0]) if why else None
            trace((time, lane, offset, path), rule, key, "", what, {"event": event, "provenance": why})
        publish(time, lane, offset, path, event, rule, why)

    return tell
