"""What a package needs to add a kind of business object.

It registers a function under the entry point group `rejoinder.objects`. The entry point's name is the section of the
YAML that declares such objects. The function gets one declaration as plain data, without the keys that every kind has
(`key`, `expire`, `history`, `description`), and returns an `ObjectDefinition` or raises ValueError.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

__all__ = ["ObjectDefinition"]


@dataclass(frozen=True, kw_only=True)
class ObjectDefinition:
    """Types are written as in `events`. Times and durations are whole microseconds.

    `apply(state, operation, argument, time)` returns the new state and the attributes' values, in their order. The
    state is None at first. It is saved as MessagePack, so a tuple may come back as a list. A ValueError makes the
    update a dead letter.
    """

    attributes: Mapping[str, tuple[str, Any]]  # each one's type and initial value; a lone `value` reads as Object[key]
    operations: Mapping[str, str]  # the type of each one's argument
    apply: Callable[[Any, str, Any, int], tuple[Any, Sequence[Any]]]
