"""What the fast path has learned of how a source's records are written. It bears on speed, and never on a result."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import msgspec

from rejoinder.formats.json.structs import Doubt, keys_on_the_way
from rejoinder.formats.json_keys import Steps, exactly, in_another_case, steps_of

MOST_KEYS = 500  # beyond these, the keys are more likely data than names


@dataclass
class _Wish:
    steps: Steps
    annotation: Any
    taken: Container[str]


@dataclass
class KeyHabits:
    """Of the records of one type."""

    others: dict[Steps, list[str]] = field(default_factory=dict)  # the keys that were seen, by the object's path
    doubts: list[Doubt] = field(default_factory=list)  # of the present Struct
    _seen: set[Steps] = field(default_factory=set)
    _wishes: list[_Wish] = field(default_factory=list)
    _keys: dict[Steps, Steps] = field(default_factory=dict)
    _loose: set[Steps] = field(default_factory=set)

    @property
    def has_endless_keys(self) -> bool:
        return len(self._seen) > MOST_KEYS

    def begin(self) -> None:
        """A new Struct is about to be made."""
        self._wishes, self.doubts = [], []

    def wish(self, path: str, annotation: Any = None, taken: Container[str] = ()) -> None:
        self._wishes.append(_Wish(steps_of(path), annotation, taken))

    def keys_of(self, path: str) -> Steps:
        return self._keys.get(steps_of(path), steps_of(path))

    def is_loose(self, path: str) -> bool:
        """Whether its values need converting, as a number in quotes does."""
        return steps_of(path) in self._loose

    def learn_spellings(self, body: Any) -> bool:
        """Takes after this record. Returns whether anything has changed. Raises BadValue."""
        keys, loose = dict(self._keys), set(self._loose)
        for wish in self._wishes:
            steps = wish.steps
            if found := exactly(body, steps) or in_another_case(body, steps, wish.taken):
                keys[steps] = found.keys
                (loose.discard if _fits(found.value, wish.annotation) else loose.add)(steps)
        keys = {steps: own for steps, own in keys.items() if own != steps}
        has_changed = (keys, loose) != (self._keys, self._loose)
        self._keys, self._loose = keys, loose
        return has_changed

    def learn_others(self, body: Any) -> bool:
        """Returns whether the record has keys that are new."""
        known = len(self._seen)
        for keys in keys_on_the_way(body, self.doubts):
            if keys not in self._seen and not self.has_endless_keys:
                self._seen.add(keys)
                self.others.setdefault(keys[:-1], []).append(keys[-1])
        return len(self._seen) > known


def _fits(value: Any, annotation: Any) -> bool:
    try:
        msgspec.convert(value, annotation or Any)
    except msgspec.ValidationError:
        return False
    return True
