"""A checked business object, and the internal events by which it is updated and read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from rejoinder.model.channels import TableTypes
from rejoinder.model.problems import Place
from rejoinder.model.types import FIRST_ATTRIBUTE, STRING, Attribute, Event, EventType, Type, list_of


class Behaviour(Protocol):
    def apply(self, state: Any, operation: str, argument: Any, time: int) -> tuple[Any, Sequence[Any]]:
        """The new state, and the attributes' values. The state is None at first. May raise CannotDo."""


def instance_of(event: Event, width: int) -> Any:
    """The key in an update or a change: a lone value, or a tuple."""
    return event[FIRST_ATTRIBUTE] if width == 1 else tuple(event[FIRST_ATTRIBUTE : FIRST_ATTRIBUTE + width])


@dataclass(frozen=True)
class ObjectSettings:
    name: str
    width: int  # of its key
    behaviour: Behaviour
    expire: int | None = None
    history: bool = False


def internal_type(name: str, attributes: Iterable[Attribute]) -> EventType:
    return EventType(name, {attribute.name: attribute for attribute in attributes}, internal=True)


@dataclass(eq=False, repr=False)
class BusinessObject:
    """`attributes` have their initial values as defaults. An operation without a type sets attributes by name."""

    name: str
    section: str
    key: dict[str, Type]
    attributes: dict[str, Attribute]
    operations: dict[str, Type | None]
    settings: ObjectSettings
    place: Place
    declared: dict[str, Type] = field(default_factory=dict)  # an entity's attributes, as `set` must give them
    table: TableTypes | None = None

    @property
    def initial(self) -> list[Any]:
        return [attribute.default for attribute in self.attributes.values()]

    @property
    def key_names(self) -> list[str]:
        """The key's attributes in updates and changes, where the declared names could collide with others."""
        return [f"key{index}" for index in range(len(self.key))]

    def _with_key(self, suffix: str, *others: str) -> EventType:
        key = [Attribute(name, kind) for name, kind in zip(self.key_names, self.key.values(), strict=True)]
        return internal_type(f"{self.name}${suffix}", [*key, *(Attribute(name, list_of(STRING)) for name in others)])

    @cached_property
    def update(self) -> EventType:
        return self._with_key("update", "operation", "argument", "rule")

    @cached_property
    def changed(self) -> EventType:
        return self._with_key("changed", "values")

    def table_types(self) -> TableTypes:
        key = [Attribute(name, kind) for name, kind in self.key.items()]
        put = internal_type(f"{self.name}$put", [*key, *self.attributes.values()])
        self.table = self.table or TableTypes(self.name, put, internal_type(f"{self.name}$delete", key))
        return self.table
