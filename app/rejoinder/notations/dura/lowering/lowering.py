"""Checks every rule, and adds the operators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from rejoinder.expressions.conversions import convert, unify
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr
from rejoinder.model.document import Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Place
from rejoinder.model.types import TIMESTAMP, Attribute
from rejoinder.notations.dura.lowering import names
from rejoinder.notations.dura.lowering.actions import Action
from rejoinder.notations.dura.lowering.alternatives import names_in
from rejoinder.notations.dura.lowering.catalogue import Definitions, Match, name_of
from rejoinder.notations.dura.lowering.families import families_of, family_operator
from rejoinder.notations.dura.lowering.gaps import OF_EVENTS, Point, points_in
from rejoinder.notations.dura.lowering.queries import Rule, query_operator
from rejoinder.notations.dura.lowering.reading import QueryScope, time_of
from rejoinder.notations.dura.lowering.signatures import Signature, call_type, signature_of
from rejoinder.notations.dura.lowering.terms import values_of
from rejoinder.notations.dura.lowering.workflows import Workflow, Workflows
from rejoinder.notations.dura.parser import tree
from rejoinder.sections.context import ActionTypes


def _proofs() -> Any:
    return import_module("rejoinder.notations.dura.lowering.proofs")  # z3 takes a while to load


class DuraLowering:
    """Made once all rules are in the catalogue, it gives each the name by which `services` can list it."""

    def __init__(self, catalogue: Definitions) -> None:
        self._catalogue, self._context, self._problems = catalogue, catalogue.context, catalogue.context.problems
        self._workflows = Workflows(catalogue.durations, catalogue.spans, self._problems)
        self._detection_names = {kind: self._free(rules[0].head.name) for kind, rules in catalogue.detections.items()}
        self._action_names = {
            name_of(action).text: self._free(name_of(action)) for action in catalogue.actions.values()
        }
        titles = [Scalar.at(_title(reaction), reaction.place) for reaction in catalogue.reactions]
        reaction_names = {title: self._free(title) for title in dict.fromkeys(titles)}
        self._reaction_names = [reaction_names[title] for title in titles]
        self.actions: dict[Action, str] = {}  # with the names of their rules

    def _free(self, written: Scalar) -> str:
        """A YAML rule may well be called as the action is that it requests."""
        options = (written.text, names.pascal_case(written), f"{written}.dura")
        name = next((option for option in options if option not in self._context.rules), options[-1])
        self._context.declare_rule(name, written.place)
        return name

    def add_operators(self) -> None:
        catalogue, numbers = self._catalogue, Counter[str]()
        for kind, rules in catalogue.detections.items():
            for number, detection in enumerate(rules, 1):
                with self._problems.part():
                    self._add(self._detection(detection, self._detection_names[kind], number))
        for written in catalogue.actions.values():
            with self._problems.part():
                self._action(written)
        for reaction, name in zip(catalogue.reactions, self._reaction_names, strict=True):
            numbers[name] += 1
            with self._problems.part():
                self._add(self._reaction(reaction, name, numbers[name]))
        for family in families_of(self.actions):
            with self._problems.part():
                self._context.operators.append(family_operator(family, self.actions, catalogue))

    def _add(self, rule: Rule) -> None:
        self._context.operators.append(query_operator(rule, self._catalogue))

    def _detection(self, detection: tree.Detection, name: str, number: int) -> Rule:
        head, matches = detection.head, self._catalogue.matches(detection.query)
        kind = self._catalogue.event_type(head.name)

        def values(reading: QueryScope) -> list[Expr]:
            return values_of(head, kind.attributes, reading.scope, kind.name, "attribute")

        return Rule(name, number, head.name.place, matches, kind, values)

    def _reaction(self, reaction: tree.ReactiveRule, name: str, number: int) -> Rule:
        body, matches = reaction.body, self._catalogue.matches(reaction.query)
        step = body.steps[0]
        if body != tree.Body((step,)) or step.condition:
            return self._anonymous(reaction, matches, name, number)
        signature = signature_of(self._catalogue.action(step.term.name), self._catalogue)

        def values(reading: QueryScope) -> list[Expr]:
            return values_of(step.term, signature.inputs, reading.scope, f"`{step.term.name}`", "input")

        return Rule(name, number, reaction.place, matches, signature.call, values)

    def _anonymous(self, reaction: tree.ReactiveRule, matches: Sequence[Match], name: str, number: int) -> Rule:
        """Its inputs are the variables of the query that it uses, and then the times that it uses of the events."""
        body, place, readings = reaction.body, reaction.place, [match.reading for match in matches]
        inputs = {
            variable: Attribute(
                variable, unify([r.variables[variable] for r in readings], place, f"`{variable}` is both")[1]
            )
            for variable in sorted(_names_used(body))
            if all(variable in reading.variables for reading in readings)
        }
        triggers = [point for point in _events_named(body) if all(point.owner in r.events for r in readings)]
        title = Scalar.at(name if number == 1 else f"{name}#{number}", place)
        carried = inputs | {str(point): Attribute(str(point), TIMESTAMP) for point in triggers}
        call = self._context.types.add(call_type(title, carried))
        signature = Signature(title, inputs, {variable: variable for variable in inputs}, call, {})
        self.actions[self._complex(signature, body, triggers)] = name

        def values(reading: QueryScope) -> list[Expr]:
            given = [
                convert(reading.variables[variable], attribute.type, place) for variable, attribute in inputs.items()
            ]
            return given + [time_of(point, reading.events) for point in triggers]

        return Rule(name, number, place, matches, call, values)

    def _action(self, written: tree.Atomic | tree.Complex, named_at: Place | None = None) -> Action:
        def work() -> Action:
            signature = signature_of(written, self._catalogue)
            if isinstance(written, tree.Complex):
                action = self._complex(signature, written.body, [])
            else:
                workflow = self._workflows.atomic(written, signature.variables)
                self._check_atomic(workflow)
                action, events = Action(signature, workflow, {}, self._catalogue), signature.events
                feedback = events[names.FEEDBACK] if workflow.reports else None
                self._context.atomic_actions[name.text] = ActionTypes(events["Requested"], feedback)
            self.actions[action] = self._action_names[name]
            return action

        name = name_of(written)
        circle = f"`{name}` needs itself: actions nest, but not in a circle"
        return self._catalogue.once(("action", name), named_at or name.place, circle, work)

    def _complex(self, signature: Signature, body: tree.Body, triggers: list[Point]) -> Action:
        below = []
        for step in body.steps:
            with self._problems.part():
                below.append(self._action(self._catalogue.action(step.term.name), step.term.name.place))
        if len(below) < len(body.steps):
            raise AlreadyReported
        workflows = [action.workflow for action in below]
        workflow = self._workflows.complex(signature.name, body, workflows, signature.variables, triggers)
        if workflow.assertions:
            with self._problems.part():
                _proofs().check_assertions(workflow, self._problems)
        by_label = {step.label.text: action for step, action in zip(body.steps, below, strict=True)}
        return Action(signature, workflow, by_label, self._catalogue)

    def _check_atomic(self, workflow: Workflow) -> None:
        name = workflow.name
        if workflow.knowing:
            _proofs().check_knowledge(workflow)
        if workflow.surely_ends:
            return
        if not (workflow.knowing and _proofs().known_to_end(workflow)):
            raise Mistake(f"`{name}` needs a `timeout`: nothing else bounds how long it runs", name.place)
        hint = "with a `timeout`, an instance ends even if its actuator is silent"
        self._problems.warn(f"only `knowing` bounds `{name}`, and nothing enforces that", name.place, hint)


def _title(reaction: tree.ReactiveRule) -> str:
    event = next((pattern.term.name for pattern in tree.patterns_of(reaction.query)), "nothing")
    return f"on-{event}-do-{reaction.body.steps[0].term.name}".replace("$", "-")


def _syntax_in(query: tree.Query) -> Iterator[Syntax]:
    yield from tree.conditions_of(query)
    yield from (value for pattern in tree.patterns_of(query) for value in pattern.term.values)


def _names_used(body: tree.Body) -> set[str]:
    terms = [step.term for step in body.steps] + [p.term for query in body.queries for p in tree.patterns_of(query)]
    syntax = [value for term in terms for value in term.values] + [s for q in body.queries for s in _syntax_in(q)]
    return {variable.text for term in terms for variable in term.variables}.union(*map(names_in, syntax))


def _events_named(body: tree.Body) -> list[Point]:
    """The begin and the end of each event that the body names, and that is not one of its own."""
    own = {pattern.label.text for query in body.queries for pattern in tree.patterns_of(query)}
    syntax = [*body.assertions, *(value for step in body.steps for value in step.term.values)]
    syntax += [part for query in body.queries for part in _syntax_in(query)]
    labels = {point.owner for part in syntax for point in points_in(part) if point.kind in OF_EVENTS}
    return [Point(kind, label) for label in sorted(labels - own) for kind in OF_EVENTS]
