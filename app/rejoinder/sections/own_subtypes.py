"""A rule that reads a type does not hear the subtypes of it that it emits itself. It would answer its own answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rejoinder.kernel.order import MAKER, Item
from rejoinder.model.types import EventType

if TYPE_CHECKING:
    from rejoinder.sections.context import Context


@dataclass(frozen=True)
class OwnSubtypes:
    """Those of one rule. `named` are the types that it reads, as it names them."""

    named: frozenset[EventType] = frozenset()
    kinds: frozenset[EventType] = frozenset()

    def pass_by(self, named: EventType | None, kind: EventType) -> bool:
        """Whether the rule's own events of this kind pass by a part of it that reads `named`."""
        return kind in self.kinds and kind is not named

    @property
    def unheard(self) -> frozenset[EventType]:
        """Those that pass by all its parts."""
        return self.kinds - self.named


def own_subtypes(context: Context, rule: str, reads: Iterable[EventType], emits: Iterable[EventType]) -> OwnSubtypes:
    named = frozenset(reads)
    kinds = frozenset(kind for kind in emits if any(kind is not parent and kind.is_a(parent) for parent in named))
    if kinds:
        context.emitting_own_subtypes.add(rule)
    return OwnSubtypes(named, frozenset() if rule in context.application.disk.files.hearing_themselves else kinds)


def is_own(item: Item, rule: str) -> bool:
    return item[MAKER:] == (rule,)
