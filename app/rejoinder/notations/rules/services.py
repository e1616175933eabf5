"""Checks the `services` section, and compiles Python services."""

import re
from collections.abc import Iterable, Mapping

from rejoinder.kernel.order import Handler, Item, sortable
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.table import Row
from rejoinder.model.declarations import ServiceDeclaration
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.types import Event, EventType
from rejoinder.notations.rules.correlations import Correlation, Correlations
from rejoinder.notations.rules.lowering.sessions import SessionRule, session_operator
from rejoinder.notations.rules.operators.patterns import RuleCode, Step
from rejoinder.notations.rules.operators.python_services import PythonService, merge_memories
from rejoinder.planner.operators import ANY, DEFAULT_SERVICE, Intake, Operator, Output, Route, Wires
from rejoinder.sections.context import Context
from rejoinder.sections.own_subtypes import is_own, own_subtypes
from rejoinder.sections.sinks import read_origins

_RESERVED = ("sense", "respond")


def read_services(context: Context, origins: Iterable[str]) -> dict[str, frozenset[str] | None]:
    """Puts rules into their services. Gives the origins that each service listens to."""
    heard: dict[str, frozenset[str] | None] = {DEFAULT_SERVICE: None}
    listed: dict[str, Scalar] = {}
    problems = context.problems
    for name, declared in context.application.services.items():
        if name in _RESERVED or not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", name):
            hint = "this is the name of a role" if name in _RESERVED else "use letters, digits, `_` and `-`"
            problems.error(f"`{name}` cannot name a service", name.place, hint)
        if source := next((source for source in context.application.sources if source == name), None):
            problems.error(f"`{name}` names both a source and a service", name.place, also=source.place)
        with problems.part():
            heard[name.text] = read_origins(declared.origins, origins)
        for rule in declared.rules or ():
            if rule not in context.rules:
                problems.error(f"there is no rule or query `{rule}`", rule.place, nearest(rule, context.rules))
            elif rule in listed:
                problems.error(f"`{rule}` is listed twice", rule.place, also=listed[rule].place)
            listed[rule], context.services[rule.text] = rule, name.text
        with problems.part():
            _check_keys(name, declared)
            if declared.python:
                context.declare_rule(name.text, name.place)
                context.operators.append(_python_service(context, name.text, declared, declared.python))
    return heard


def _check_keys(name: Scalar, declared: ServiceDeclaration) -> None:
    if declared.python and declared.rules is not None:
        raise Mistake("a service has either `rules` or `python`", declared.given["rules"])
    if declared.python and not declared.takes:
        raise Mistake(f"`{name}` needs `takes`: the event types that its function gets", name.place)
    for key in () if declared.python else ("takes", "emits", "correlation"):
        if key in declared.given:
            raise Mistake(f"`{key}` needs `python`", declared.given[key])


def _families(context: Context, names: Iterable[Scalar], correlation: Correlation | None = None) -> list[EventType]:
    found: list[EventType] = []
    for name in names:
        with context.problems.part():
            kind = context.types.find(name, name.place)
            found += correlation.family(kind, name.place) if correlation else context.types.family(kind)
    return list(dict.fromkeys(found))


def _python_service(context: Context, name: str, declared: ServiceDeclaration, written: Scalar) -> Operator:
    correlation = context.of(Correlations).find(declared.correlation) if declared.correlation else None
    takes, emits = _families(context, declared.takes or (), correlation), _families(context, declared.emits or ())
    function, outputs = (
        context.python.find(f"service {name}", written, context.application.folder),
        [Output(kind) for kind in emits],
    )

    named = (context.types.get(kind) for kind in declared.takes or ())
    own = own_subtypes(context, name, filter(None, named), emits)

    def service(wires: Wires) -> PythonService:
        publishers = {kind.name: wires.publisher(kind) for kind in emits}
        return PythonService(wires.task, name, function, context.types, publishers)

    def bind_in_sessions(wires: Wires) -> RuleCode:
        step = service(wires).step

        def unless_own(item: Item, event: Event, session: Row) -> None:
            if not is_own(item, name):
                step(item, event, session)

        steps: dict[str, Step] = {kind.name: unless_own if kind in own.unheard else step for kind in takes}
        return RuleCode(name, sortable(name), steps, {}, (merge_memories,))

    def bind_alone(wires: Wires) -> Mapping[str, Handler]:
        return dict.fromkeys((kind.name for kind in takes), service(wires).step)

    if correlation:
        attributes = {kind: set(kind.attributes) for kind in takes}
        return session_operator(name, correlation, [SessionRule(name, bind_in_sessions, outputs, attributes)])
    intakes = [Intake(kind, Route(ANY)) for kind in takes]
    return Operator(
        OperatorId("python", name), bind_alone, name, [name], intakes, outputs, place=written.place, unheard=own.unheard
    )
