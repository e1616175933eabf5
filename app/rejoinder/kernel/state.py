"""What state belongs to, how it describes itself, and the names of its tables in a changelog."""

from typing import Any, NamedTuple

import msgspec

# Spaces and dots join the parts of a table's name, so a user's name may hold neither.
_ESCAPES = str.maketrans({"%": "%25", " ": "%20", ".": "%2E"})


def escaped(name: str) -> str:
    return name.translate(_ESCAPES)


def table_name(kind: str, *names: str) -> str:
    """`kind` is a word of Rejoinder's own, and `names` are the user's."""
    return " ".join([kind, *map(escaped, names)])


class OperatorId(NamedTuple):
    """It stays the same from one version to the next. Its text is for people, and is never taken apart."""

    kind: str  # a word that its notation or section chooses
    name: str  # of the declaration that it runs
    part: str = ""  # where that declaration has several operators of this kind
    service: str = ""  # where it has one in each service

    def __str__(self) -> str:
        return " ".join([self.title, *filter(None, [self.part]), *self._where])

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def _where(self) -> tuple[str, ...]:
        return ("in", self.service) if self.service else ()

    def table(self, *words: str) -> str:
        return table_name(self.kind, self.name, *words)

    def table_of_copy(self, business_object: str) -> str:
        return self.table(*self._where, "reads", business_object)


class Routing(msgspec.Struct, frozen=True):
    """Which task holds a row."""

    service: str
    home: str  # for an operator on one partition: the name whose hash gives it
    keys: dict[str, list[str]]  # by event type: the parts of the key, as they are written


class StateSpec(msgspec.Struct, frozen=True):
    """It is stored beside the rows, so that they can be read by a release that would lay them out differently."""

    id: OperatorId
    routing: Routing
    tables: dict[str, str]  # by their purpose: those whose rows `layout` describes
    layout: Any  # plain data, which only the operator's notation reads
