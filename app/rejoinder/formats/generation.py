"""What the generated readers share. Users' names and values enter their code only as constants."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from rejoinder.formats.event_time import time_of_attribute
from rejoinder.formats.mapping import is_outside
from rejoinder.model.channels import Source
from rejoinder.model.types import Event, EventType

# Takes the data, the time to fall back on, and two parts of the id to fall back on. It gives what the general path
# would (SKIPPED for its None), or raises any exception to leave the record to that path.
FastReader: TypeAlias = Callable[[Any, int | None, str, int | str], Event]
SKIPPED: Event = ()


class NoFastPath(Exception):
    """Leaves a source, a type or one record to the general path."""


def refuse(*_: Any) -> Event:
    raise NoFastPath


def needs_general_path(source: Source) -> bool:
    places = [*source.fields.values(), source.type_from or "", source.time.field if source.time else ""]
    return bool(source.table) or any(map(is_outside, places))


class Code:
    """One function's source, and the names that it can see."""

    def __init__(self, parameters: str, names: dict[str, Any] | None = None) -> None:
        self.names = {"NoFastPath": NoFastPath} if names is None else names
        self._lines = [f"def function({parameters}):"]
        self._depth = 1
        self._variables = 0

    def constant(self, value: Any) -> str:
        name = f"c{len(self.names)}"
        self.names[name] = value
        return name

    def variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    def add(self, *lines: str) -> None:
        self._lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(head)
        self._depth += 1
        yield
        self._depth -= 1

    def build(self) -> Any:
        exec(compile("\n".join(self._lines), "<generated reader>", "exec"), self.names)
        return self.names.pop("function")

    def return_event(self, source: Source, kind: EventType, attributes: dict[str, str], given_id: str = "") -> None:
        """`time` holds what the source's `time` names, else the envelope's or the one to fall back on."""
        if kind.time and not source.time:
            held, variable = kind.attributes[kind.time].type, attributes[kind.time]
            is_plain = held.kind == "timestamp" and not held.optional
            self.add(f"time = {'' if is_plain else self.constant(partial(time_of_attribute, held))}({variable})")
        elif not source.time:
            self.add("if time is None: raise NoFastPath")
        identity = f"{given_id} or " * bool(given_id) + "f'{prefix}{offset}'"
        if kind.id:
            identity = f"({identity}) if {attributes[kind.id]} is None else f'{{{attributes[kind.id]}}}'"
        parts = [self.constant(kind.name), "time", identity, *(attributes[name] for name in kind.attributes)]
        self.add(f"return ({', '.join(parts)})")
