"""Finds the key that routed a rule's event among the fields that its session keeps.

A rule without a correlation is partitioned by the key by which it reads business objects. Its timers must stay with
those instances, and whatever reads one after a timer has kept that key.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from rejoinder.kernel.dealing import key_of_parts
from rejoinder.kernel.table import Row
from rejoinder.model.types import EventType
from rejoinder.notations.rules.operators.sessions import RULES
from rejoinder.notations.rules.patterns.graph import Node, Pattern
from rejoinder.notations.rules.patterns.keys import Origins
from rejoinder.notations.rules.patterns.layout import Groups, Layout


class KeptKey:
    def __init__(self, layout: Layout, origins: Origins, keys: dict[EventType | Node, Sequence[str] | None]) -> None:
        self._layout, self._origins, self._keys = layout, origins, keys
        self._width = max((len(names or ()) for names in keys.values()), default=0)

    def __call__(self, session: Row) -> Any:
        """None if the session can be on any partition."""
        if not self._width:
            return None
        parts = dict(part for slots in session[RULES].values() for part in self._in_slots(slots))
        return key_of_parts([parts.get(at) for at in range(self._width)])

    def _in_slots(self, slots: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        for slot, value in zip(self._layout.slots, slots, strict=True):
            if value and slot.cleared_by and isinstance(slot.layout, Groups):
                yield from self._in_groups(slot.layout, slot.cleared_by, value[len(value) - len(slot.layout) :])

    def _in_groups(self, groups: Groups, pattern: Pattern, values: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        for group, fields in zip(groups, values, strict=True):
            if not fields:
                continue
            if isinstance(group, Groups):
                assert pattern.node
                yield from self._in_groups(group, pattern.node.pattern, fields)
                continue
            name, paths = group
            binder = pattern.nodes[name].binder
            for path, value in zip(paths, fields, strict=True):
                part = self._origins.key_part(binder.read(*path), self._keys) if path in binder.fields else None
                if part is not None and value is not None:
                    yield part, value
