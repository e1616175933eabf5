"""How an operator's state is laid out, and how it is brought to another layout.

That happens at two moments. At a *restore*, the files are the same, but the release that stored the rows may have
optimised differently; nothing may be lost. At a *deploy*, the files change. A deploy always begins from restored state.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.state import OperatorId, StateSpec
from rejoinder.kernel.table import Row
from rejoinder.planner.carrying import Unfit
from rejoinder.planner.past import Past

Rewrites: TypeAlias = Mapping[str, Callable[[Row], Row | None]]  # by table; None deletes the row
OTHER_LAYOUT = "it would keep something else than it does now"


class Host(NamedTuple):
    """An operator that a rule runs in."""

    id: OperatorId
    service: str | None


@dataclass(frozen=True)
class Deploy:
    """What one operator is told of a deploy."""

    instant: int
    reset: Collection[str]
    names: Sequence[str]  # by which `reset` names it
    has_rows: bool  # an operator that only has copies of objects loses nothing
    old: StateSpec
    new: StateSpec | None  # None if the next version has no such operator with state
    successor: State | None  # also if that operator has become stateless
    hosts: Mapping[str, Sequence[Host]]  # by rule, in the next version
    check_place: Callable[[], None]  # raises Unfit if rows would belong to another task
    check_types: Callable[[], None]  # raises Unfit if an attribute that it reads changes its type


@dataclass
class Carried:
    """What a deploy does with one operator's state."""

    kept: bool = False
    rewrites: Rewrites = field(default_factory=dict)
    is_urgent: bool = False  # whether they can make something that leads to a response due sooner
    deleted: set[str] = field(default_factory=set)  # tables that go although the operator's state is kept
    losses: dict[str, str] = field(default_factory=dict)  # by the name that `reset` would take: why
    notes: dict[str, list[str]] = field(default_factory=dict)  # by rule


class State:
    """As it stands, state that is kept only while its layout stays the same. A notation that can do more extends it."""

    def __init__(
        self, layout: Any = (), holds_events: bool = True, if_changed: str = OTHER_LAYOUT, past: Past | None = None
    ) -> None:
        """`layout` is anything that can be packed, and must not depend on settings such as a window's length."""
        self.layout, self._holds_events, self._if_changed = layout, holds_events, if_changed
        self.past = past or Past()
        self.tables: dict[str, str] = {}
        self.remarks: dict[str, str] = {}  # for the printed plan, by their labels

    def layout_in_format_1(self) -> Any:
        return self.layout

    def holds_state_of(self, rule: str) -> bool:
        return True

    def rewrites(self, stored: StateSpec, own: StateSpec) -> Rewrites:
        """What brings rows to its own layout from another one. Raises Unfit."""
        raise Unfit(self._if_changed)

    def carry(self, deploy: Deploy) -> Carried:
        if deploy.new is None or any(name in deploy.reset for name in deploy.names):
            return Carried()
        try:
            deploy.check_place()
            if type(deploy.successor) is not type(self):
                raise Unfit(OTHER_LAYOUT)
            return Carried(kept=True, rewrites=self._follow(deploy))
        except Unfit as why:
            return Carried(losses={deploy.names[0]: str(why)} if deploy.has_rows else {})

    def _follow(self, deploy: Deploy) -> Rewrites:
        assert deploy.successor and deploy.new
        rewrites = {} if deploy.old.layout == deploy.new.layout else deploy.successor.rewrites(deploy.old, deploy.new)
        if self._holds_events:
            deploy.check_types()
        return rewrites
