"""What the compiler tells the engine of each action, and what the engine keeps of each instance."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rejoinder.kernel.order import Publish
from rejoinder.model.types import Event
from rejoinder.notations.dura.operators.matching import JoinOperand, Matcher, Situation

# An instance is a row. SCOPE is an event: the action's name, the time of the request, the instance's id, the inputs.
# TIMES has the time points that are settled, by names such as `succ(a)`. QUERIES has the state of each query that
# still runs, by its name. ARGUMENTS has the inputs for each sub-action whose `IF` has matched.
SCOPE, REQUEST_ORDER, TIMES, QUERIES, ARGUMENTS = range(1, 6)
REQUESTED, INITIATED, SUCCEEDED, FAILED = "request(self)", "init(self)", "succ(self)", "fail(self)"
INITIATED_ON, SUCCEEDS_ON = "initiated on", "succeeds on"  # an `IF` has its sub-action's label as its name


def due_point(label: str) -> str:
    """When a sub-action's dependencies have passed. An `IF` that is only a `where` is tested then."""
    return f"due({label})"


@dataclass(frozen=True)
class QueryListener:
    """An operand of an action's query. An event concerns only the instances whose key equals its own."""

    query: str
    operand: JoinOperand
    types: frozenset[str]
    key_of_event: Callable[[Event], Any]
    key_of_scope: Callable[[Event], Any]
    key_shape: Any  # plain data, which is the same in two versions only if `key_of_scope` is


@dataclass(frozen=True)
class StepPlan:
    label: str
    action: str
    needs: Sequence[Sequence[tuple[str, int]]]  # it is due when all of one entry have passed: a point, and a delay
    arguments: Callable[[Sequence[Any], Situation], Sequence[Any]] | None  # None if its `IF` gives them
    handled: bool  # whether a dependency names its failure


@dataclass(frozen=True)
class Outlet:
    type: str
    publish: Publish


@dataclass(frozen=True)
class ActionPlan:
    name: str
    width: int  # how many inputs it has
    triggers: Sequence[str]  # time points that a request carries after its inputs
    outlets: Mapping[str, Outlet]  # by time point; an anonymous action has none
    explains: bool  # whether its feedback and its failure end with a `reason`
    timeout: int | None
    succeeds_after: int | None
    queries: Mapping[str, Matcher]
    listeners: Sequence[QueryListener]
    steps: Sequence[StepPlan]  # each after those that it waits for
    height: int

    @property
    def reports(self) -> bool:
        return not self.steps and self.succeeds_after is None and SUCCEEDS_ON not in self.queries
