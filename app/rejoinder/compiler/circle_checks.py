"""Finds circles of rules that cannot run, or that only the cut-off ends."""

from collections import defaultdict
from dataclasses import dataclass

from rejoinder.planner.circles import Edge, components
from rejoinder.planner.cut_off import MOST_STEPS
from rejoinder.planner.operators import Operator
from rejoinder.planner.plan import Plan
from rejoinder.sections.context import Context


@dataclass(eq=False)
class _Hop:
    edge: Edge

    @property
    def name(self) -> str:
        return self.edge.output.rule

    def leads_to(self, other: "_Hop") -> bool:
        kind, onward = self.edge.output.type, other.edge.output
        return kind in (onward.follows_own if self.name == other.name else onward.follows)


def check_services_of_circles(context: Context, plan: Plan) -> None:
    for circle in dict.fromkeys(plan.circle_of.values()):
        services = sorted({operator.service for operator in circle.operators if operator.service})
        if len(services) > 1:
            rules = ", ".join(circle.rules)
            places = (context.rules[rule] for rule in circle.rules if rule in context.rules)
            cause = f"the rules {rules} feed each other in a circle through the services {' and '.join(services)}"
            hint = "put them in one service, or break the circle with `from`"
            context.problems.error(cause, next(places, circle.operators[0].place), hint)


def warn_of_endless_circles(context: Context, plan: Plan) -> None:
    hops: dict[Operator, list[_Hop]] = defaultdict(list)
    for edge in plan.edges:
        if edge.output.follows and edge.producer in plan.circle_of:
            hops[edge.producer].append(_Hop(edge))

    def after(hop: _Hop) -> list[_Hop]:
        return [other for other in hops.get(hop.edge.consumer, ()) if hop.leads_to(other)]

    for circle in components([hop for each in hops.values() for hop in each], after):
        if circle[1:] or circle[0] in after(circle[0]):
            rules = list(dict.fromkeys(hop.name for hop in circle if hop.name))
            who = f"the rules {', '.join(rules)} feed each other" if rules[1:] else f"the rule {rules[0]} feeds itself"
            cause = f"{who} in a circle that nothing ends, so it is cut off after {MOST_STEPS:,} steps"
            context.problems.warn(cause, context.rules[rules[0]], "add a condition, or emit another type")
