"""Writes, compiles and binds generated Python. Users' names and values enter it only as constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Any

from rejoinder.model.problems import NOWHERE, Mistake, Place


@lru_cache(maxsize=4096)  # rules made from one pattern share their code
def _factory(source: str) -> Callable[..., Any]:
    names: dict[str, Any] = {}
    exec(compile(source, "<generated>", "exec"), names)
    factory: Callable[..., Any] = names["make"]
    return factory


@dataclass(frozen=True)
class Generated:
    source: str
    constants: dict[str, Any]
    wires: dict[str, Callable[..., object]]
    factory: Callable[..., Any]

    def bind(self, wires: object = None) -> Any:
        """What the unit returns, for one task. Code without wires needs no argument."""
        return self.factory(list(self.constants.values()), [make(wires) for make in self.wires.values()])

    def given(self, **constants: Any) -> Generated:
        return replace(self, constants=self.constants | constants)

    def __str__(self) -> str:
        shown = (f"# {name} = {value!r}"[:120] for name, value in self.constants.items() if not callable(value))
        return "\n".join([*shown, self.source])


class Unit:
    """The body of one factory function."""

    def __init__(self, place: Place = NOWHERE) -> None:
        self._place = place
        self._lines: list[str] = []
        self._depth = 1
        self._constants: dict[str, Any] = {}
        self._named: dict[str, Any] = {}
        self._wires: dict[str, Callable[..., object]] = {}
        self._known: dict[Any, str] = {}
        self._numbers = count()

    def name(self, hint: str = "t") -> str:
        """A new variable. Hints are the compiler's own words."""
        return f"{hint}_{next(self._numbers)}"

    def constant(self, value: Any, hint: str = "k") -> str:
        if value is None or value is True or value is False:
            return repr(value)
        name = self.name(hint)
        self._constants[name] = value
        return name

    def named(self, name: str, value: Any) -> str:
        """A constant that `Generated.given` can replace. The name must not end in `_` and a number."""
        self._named[name] = value
        return name

    def so_far(self) -> list[Any]:
        """Its lines, and the values that `constant` has taken but for functions."""
        return [*self._lines, *(value for value in self._constants.values() if not callable(value))]

    def use(self, function: Any) -> str:
        """A function or class of the engine, by its own name."""
        if id(function) not in self._known:
            name = getattr(function, "__name__", "")
            plain = name.isidentifier() and name.isascii() and name not in self._constants
            name = self._known[id(function)] = name if plain else self.name("function")
            self._constants[name] = function
        return self._known[id(function)]

    def wire(self, hint: str, make: Callable[..., object], identity: Any = None) -> str:
        """Something that each task has its own of, made once for each hint and identity from what `bind` is given."""
        if (hint, identity) not in self._known:
            name = self._known[hint, identity] = hint if identity is None else self.name(hint)
            self._wires[name] = make
        return self._known[hint, identity]

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        """`if True` is left out, with its indentation."""
        if header == "if True":
            yield
            return
        self.line(header + ":")
        self._depth += 1
        before = len(self._lines)
        yield
        if len(self._lines) == before:
            self.line("pass")
        self._depth -= 1

    @contextmanager
    def aside(self) -> Iterator[list[str]]:
        """Collects lines at the current depth without adding them; `extend` does that."""
        lines, self._lines = self._lines, []
        try:
            yield self._lines
        finally:
            self._lines = lines

    def extend(self, lines: list[str]) -> None:
        self._lines += lines

    def finish(self, result: str) -> Generated:
        head = ["def make(constants, wires):"]
        head += [f"    {', '.join(names)}, = {of}" for of, names in self._arguments().items() if names]
        source = "\n".join([*head, *self._lines, f"    return {result}", ""])
        try:
            return Generated(source, self._named | self._constants, self._wires, _factory(source))
        except (SyntaxError, RecursionError, MemoryError) as error:
            if isinstance(error, SyntaxError) and "too many" not in error.msg:
                raise
            raise Mistake("this is nested too deeply to compile", self._place, "split it into parts") from None

    def _arguments(self) -> dict[str, list[str]]:
        return {"constants": [*self._named, *self._constants], "wires": list(self._wires)}


def tuple_of(parts: list[str]) -> str:
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
