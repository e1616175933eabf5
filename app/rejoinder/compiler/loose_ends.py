"""Warns of what is allowed, but is probably not meant."""

from collections.abc import Mapping

from rejoinder.model.channels import Source
from rejoinder.model.types import EventType
from rejoinder.planner.operators import Operator
from rejoinder.planner.plan import Plan
from rejoinder.sections.context import Context


def warn_of_loose_ends(context: Context, plan: Plan, sources: Mapping[str, Source]) -> None:
    origins = {kind: {s.name for s in sources.values() if kind in s.event_types()} for kind in context.types}
    for operator in plan.operators:
        for kind in dict.fromkeys(output.type for output in operator.outputs if not output.type.internal):
            origins.setdefault(kind, set()).add(operator.origin or operator.service or "")
            _warn_if_unread(context, plan, operator, kind)
    for operator in plan.operators:
        if operator.rules:
            _warn_if_unheard(context, plan, operator, origins)


def _warn_if_unread(context: Context, plan: Plan, operator: Operator, kind: EventType) -> None:
    delivery = plan.delivery_from(operator, kind)
    wanted = operator.rules and any(output.type is kind and not output.optional for output in operator.outputs)
    if wanted and not (delivery.sinks or delivery.inline or delivery.channels):
        hint = "add it to the `types` of a sink, or read it in a rule"
        context.problems.warn(f"{kind.name} is made, but goes nowhere", kind.place, hint)


def _warn_if_unheard(context: Context, plan: Plan, operator: Operator, origins: Mapping[EventType, set[str]]) -> None:
    for kind in (intake.type for intake in operator.intakes if origins.get(intake.type)):
        if not any(plan.hears(operator, origin, kind) for origin in origins[kind]):
            cause = f"the service {operator.service} reads {kind.name}, but its `from` leaves out where that comes from"
            context.problems.warn(cause, operator.place, f"add {' or '.join(sorted(origins[kind]))} to `from`")
