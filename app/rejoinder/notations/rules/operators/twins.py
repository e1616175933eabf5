"""Twins are rules that differ only in the lengths of their timers, and in what follows a firing.

Until a timer is due they all do the same, so a session holds one state for them all, under a number in place of a
rule's name. Its timers are the shortest of their kind. The first one that is due takes the twins apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rejoinder.kernel.order import Item
from rejoinder.kernel.table import Row
from rejoinder.model.types import Event
from rejoinder.notations.rules.operators.patterns import STARTED, Step


@dataclass(frozen=True)
class Twins:
    number: int
    lengths: dict[str, dict[int, int]]  # by rule, then by the slot of a timer

    @property
    def shortest(self) -> dict[int, int]:
        each = list(self.lengths.values())
        return {slot: min(lengths[slot] for lengths in each) for slot in each[0]}

    def take_apart(self, states: dict[Any, Any]) -> None:
        """Gives each rule its own copy of the state that a session holds for all, if it holds one."""
        if joint := states.pop(self.number, None):
            for rule, lengths in self.lengths.items():
                slots = states[rule] = joint[:]
                for slot, length in lengths.items():
                    if timer := joint[slot]:
                        slots[slot] = (timer[STARTED] + length, *timer[STARTED:])

    def step(self, for_all: Step, for_each: Sequence[Step]) -> Step:
        """Where none of them has a state of its own, they are alike again."""
        number, are_alike = self.number, frozenset(self.lengths).isdisjoint

        def step(item: Item, event: Event, session: Row) -> None:
            states = session[3]
            if not states or number in states or are_alike(states):
                for_all(item, event, session)
            else:
                for own in for_each:
                    own(item, event, session)

        return step
