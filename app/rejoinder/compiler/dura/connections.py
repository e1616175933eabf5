"""Checks that each atomic action is connected to the outside world, both ways."""

from collections.abc import Iterable, Mapping

from rejoinder.compiler.context import Context
from rejoinder.compiler.dura import names
from rejoinder.compiler.dura.actions import Action
from rejoinder.compiler.planner import Plan
from rejoinder.model.channels import Source


def check_connections(context: Context, actions: Iterable[Action], plan: Plan, sources: Mapping[str, Source]) -> None:
    application, problems = context.application, context.problems
    for action in actions:
        events, name = action.signature.events, action.signature.name
        runner = next((o for o in plan.operators for i in o.intakes if i.type is action.signature.call), None)
        if not events or not runner:
            continue
        request, feedback = events["Requested"], events.get(names.FEEDBACK)
        for other in plan.operators:
            if other is not runner and any(output.type is request for output in other.outputs):
                hint = f"request it with `do: {name}`, or with `ON … DO`"
                problems.error(f"only `{name}` itself can make {request.name}", other.place, hint)
        if not feedback:
            continue
        if len(plan.sinks) >= len(application.sinks) + len(application.sinks.broken) and not (
            plan.delivery_from(runner, request).sinks
        ):
            hint = f"add {request.name} to the `types` of a sink"
            problems.error(f"no sink takes the requests of `{name}`, so no actuator can hear of them", name.place, hint)
        if not action.workflow.reports or len(sources) < len(application.sources) + len(application.sources.broken):
            continue
        origins = [source.name for source in sources.values() if feedback in source.event_types()]
        makers = (o for o in plan.operators if any(output.type is feedback for output in o.outputs))
        origins += [maker.origin or maker.service or "" for maker in makers]
        if not any(plan.hears(runner, origin, feedback) for origin in origins):
            hint = (
                f"add {origins[0]} to the `from` of {runner.service}" if origins else f"add {feedback.name} to a source"
            )
            problems.error(f"nothing can supply the feedback of `{name}`", name.place, hint)
