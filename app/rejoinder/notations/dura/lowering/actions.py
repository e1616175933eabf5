"""Types an action's queries and the inputs of its sub-actions, and generates their code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rejoinder.expressions.code import Generated, tuple_of
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.model.types import EventType
from rejoinder.notations.dura.lowering import names
from rejoinder.notations.dura.lowering.catalogue import Definitions
from rejoinder.notations.dura.lowering.gaps import Point
from rejoinder.notations.dura.lowering.joining import Functions, Part, QueryCode, outer_readers
from rejoinder.notations.dura.lowering.reading import Outer, QueryScope, make_scope
from rejoinder.notations.dura.lowering.signatures import Signature, call_type
from rejoinder.notations.dura.lowering.terms import values_of
from rejoinder.notations.dura.lowering.timing import Timed
from rejoinder.notations.dura.lowering.workflows import INITIATED, REQUESTED, SubAction, Workflow, check_values
from rejoinder.notations.dura.operators import plans
from rejoinder.notations.dura.operators.plans import ActionPlan, Outlet, QueryListener, StepPlan
from rejoinder.planner.operators import Wires

_OUTLETS = dict(
    zip((plans.REQUESTED, plans.INITIATED, plans.SUCCEEDED, plans.FAILED), names.SUFFIXES.values(), strict=True)
)


def _key_shape(part: Part) -> Any:
    """Each value is one that the instance has, at most in a wider type."""
    values = (own for _, own in part.reading.ties[part.pattern])
    return [(str(value.type), [path for _, path in value.fields()]) for value in values]


class Action:
    """An action with its types and its code. Raises Mistake."""

    def __init__(
        self, signature: Signature, workflow: Workflow, below: Mapping[str, Action], catalogue: Definitions
    ) -> None:
        self.signature, self.workflow, self.below, self._catalogue = signature, workflow, below, catalogue
        self.name, self._functions = signature.name.text, Functions(signature.name.place)
        instance = Binder.of_event(call_type(signature.name, signature.inputs))
        variables = {variable: instance.read(name) for variable, name in signature.variables.items()}
        self._outer = Outer(instance, variables, [step.label for step in workflow.steps])
        self._queries: dict[str, QueryCode] = {}
        self._arguments: dict[str, str] = {}  # by label: the function that gives a sub-action's inputs
        problems = catalogue.context.problems
        for name, query in ((plans.INITIATED_ON, workflow.initiated_on), (plans.SUCCEEDS_ON, workflow.succeeds_on)):
            with problems.part():
                self._add_query(name, query or (), None)
        for step in workflow.steps:
            with problems.part():
                self._add_step(step)
        self._keys = [
            (name, part, *self._key_functions(part)) for name, code in self._queries.items() for part in code.parts
        ]
        self.exprs: list[Expr] = self._functions.exprs
        self.code: Generated = self._functions.finish()

    def _add_step(self, step: SubAction) -> None:
        if step.condition is not None:
            return self._add_query(step.label, step.condition, step)
        scope = make_scope(self._catalogue.context, self._outer.variables, {}, self._catalogue.durations, self._outer)
        readers = outer_readers(self._outer, self._functions.unit)
        self._arguments[step.label] = self._functions.result(self._inputs_for(step, scope, ()), readers, ())
        return None

    def _inputs_for(self, step: SubAction, scope: Scope, known: Sequence[Point]) -> list[Expr]:
        """They can read only the time points that have surely come by then."""
        term, needed = step.written.term, set.intersection(*({need.point for need in way} for way in step.needs))
        surely = {*known, *self.workflow.triggers, REQUESTED, INITIATED}
        check_values(term, surely if step.condition else surely | needed, self._outer.labels)
        inputs = self.below[step.label].signature.inputs
        return values_of(term, inputs, scope, f"`{term.name}`", "input")

    def _add_query(self, name: str, query: Sequence[Timed], step: SubAction | None) -> None:
        catalogue = self._catalogue
        for timed in query:
            alternative = timed.alternative
            reading = QueryScope(catalogue.context, alternative, catalogue.kinds, catalogue.durations, self._outer)
            start = [plans.INITIATED if name == plans.SUCCEEDS_ON else plans.REQUESTED]
            if step and not alternative.patterns:
                start.append(plans.due_point(name))
            own = [Point(kind, p.label.text) for p in alternative.present.patterns for kind in ("begin", "end")]
            result = self._inputs_for(step, reading.scope, own + alternative.anchors) if step else ()
            self._queries.setdefault(name, QueryCode(self._functions, self._outer)).add(timed, reading, result, start)

    def _key_functions(self, part: Part) -> tuple[str, str]:
        def key(side: int, binder: Binder) -> str:
            ties = part.reading.ties[part.pattern]
            return self._functions.of_event("key", binder, lambda e: tuple_of([e.value(tie[side]) for tie in ties]))

        return key(0, part.binder), key(1, self._outer.binder)

    def needs_to_succeed(self) -> list[list[EventType]]:
        """Of an atomic action: for each way to succeed, the types of the events that it takes."""
        if self.workflow.reports:
            return [[self.signature.events[names.FEEDBACK]]]
        ways = (timed.alternative.present.patterns for timed in self.workflow.succeeds_on or ())
        return [list(map(self._catalogue.kinds, patterns)) for patterns in ways] or [[]]

    def reads(self) -> Iterator[EventType]:
        return (kind for _, part, _, _ in self._keys for kind in self._catalogue.context.types.family(part.kind))

    @property
    def shape(self) -> Any:
        queries = [(name, code.shape) for name, code in self._queries.items()]
        inputs = [(name, str(attribute.type)) for name, attribute in self.signature.call.attributes.items()]
        return self.name, inputs, sorted((label, action.name) for label, action in self.below.items()), queries

    def bind(self, wires: Wires) -> ActionPlan:
        functions, workflow, events = self.code.bind(wires), self.workflow, self.signature.events
        matchers, family = (
            {name: code.bind(functions) for name, code in self._queries.items()},
            self._catalogue.context.types.family,
        )
        listeners = [
            QueryListener(
                name,
                part.operand_in(matchers[name]),
                frozenset(kind.name for kind in family(part.kind)),
                functions[of_event],
                functions[of_scope],
                _key_shape(part),
            )
            for name, part, of_event, of_scope in self._keys
        ]
        steps = [
            StepPlan(
                step.label,
                self.below[step.label].name,
                [[(str(need.point), need.delay) for need in way] for way in step.needs],
                functions[self._arguments[step.label]] if step.condition is None else None,
                step.label in workflow.handled_failures,
            )
            for step in workflow.steps
        ]
        return ActionPlan(
            self.name,
            len(self.signature.inputs),
            [str(point) for point in workflow.triggers],
            {point: Outlet(events[s].name, wires.publisher(events[s])) for point, s in _OUTLETS.items() if s in events},
            self.signature.explains,
            workflow.timeout,
            workflow.succeeds_after,
            matchers,
            listeners,
            steps,
            workflow.height,
        )
