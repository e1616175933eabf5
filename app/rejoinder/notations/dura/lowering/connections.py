"""Checks that each atomic action is connected to the outside world, both ways."""

from collections.abc import Iterable, Mapping

from rejoinder.model.channels import Source
from rejoinder.model.types import EventType
from rejoinder.notations.dura.lowering.actions import Action
from rejoinder.planner.operators import Operator
from rejoinder.planner.plan import Plan
from rejoinder.sections.context import Context


def check_connections(context: Context, actions: Iterable[Action], plan: Plan, sources: Mapping[str, Source]) -> None:
    """With other errors, a source, a sink or a rule may be missing only because it is broken."""
    problems = context.problems
    for action in () if problems.failures else actions:
        name, request = action.signature.name, action.signature.events.get("Requested")
        if not request:
            continue
        runner = plan.takers[action.signature.call][0][0]
        for other in plan.operators:
            if other is not runner and any(output.type is request for output in other.outputs):
                hint = f"request it with `do: {name}`, or with `ON … DO`"
                problems.error(f"only `{name}` itself can make {request.name}", other.place, hint)
        if action.workflow.steps:
            continue
        if not plan.delivery_from(runner, request).sinks:
            hint = f"add {request.name} to the `types` of a sink"
            problems.error(f"no sink takes the requests of `{name}`, so no actuator can hear of them", name.place, hint)
        lacking = [[k for k in way if not _supplied(k, runner, plan, sources)] for way in action.needs_to_succeed()]
        if all(lacking):
            hint = f"{lacking[0][0].name} must come from a source or a rule that the service {runner.service} hears"
            problems.error(f"nothing can supply the feedback of `{name}`", name.place, hint)


def _supplied(wanted: EventType, runner: Operator, plan: Plan, sources: Mapping[str, Source]) -> bool:
    given: list[tuple[str | None, EventType]] = [(s.name, kind) for s in sources.values() for kind in s.event_types()]
    given += [(o.origin or o.service, output.type) for o in plan.operators for output in o.outputs]
    return any(kind.is_a(wanted) and plan.hears(runner, origin, kind) for origin, kind in given)
