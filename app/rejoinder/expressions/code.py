"""Writes, compiles and binds generated Python. Users' names and values enter it only as constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Any

from rejoinder.expressions.listing import Labels, Listing, commented, unmarked
from rejoinder.model.problems import NOWHERE, Mistake, Place


@lru_cache(maxsize=4096)  # rules made from one pattern share their code
def _factory(source: str) -> Callable[..., Any]:
    names: dict[str, Callable[..., Any]] = {}
    exec(compile(source, "<generated>", "exec"), names)
    return names["make"]


@dataclass(frozen=True)
class Generated:
    """It prints as a listing."""

    body: str  # with the marks for a listing
    labels: Labels
    constants: dict[str, object]
    wires: dict[str, Callable[..., object]]
    factory: Callable[..., Any]

    def bind(self, wires: object = None) -> Any:
        """What the unit returns, for one task. Code without wires needs no argument."""
        return self.factory(list(self.constants.values()), [make(wires) for make in self.wires.values()])

    def given(self, **constants: object) -> Generated:
        return replace(self, constants=self.constants | constants)

    def __str__(self) -> str:
        return str(Listing(self.body, self.labels, self.constants, list(self.wires)))


class Unit:
    """The body of one factory function. A `hint` is a word of the compiler's; `words` may be users' names."""

    def __init__(self, place: Place = NOWHERE, title: str = "") -> None:
        self._place = place
        self._labels = Labels(title)
        self._lines: list[str] = []
        self._depth = 1
        self._constants: dict[str, object] = {}
        self._named: dict[str, object] = {}
        self._wires: dict[str, Callable[..., object]] = {}
        self._known: dict[object, str] = {}
        self._numbers = count()

    def name(self, hint: str = "operand", *words: object) -> str:
        """A new variable. A listing calls it by the hint and the words."""
        name = f"{hint}_{next(self._numbers)}"
        self._labels.variables[name] = (hint, *words)
        return name

    def constant(self, value: object, hint: str = "", *words: object) -> str:
        """A listing shows a text, and what has no hint, in its place."""
        if value is None or value is True or value is False:
            return repr(value)
        name = self.name(hint or "constant", *words)
        if not hint or isinstance(value, str):
            self._labels.variables[name] = ()
        self._constants[name] = value
        return name

    def named(self, name: str, value: object, *words: object) -> str:
        """A constant that `Generated.given` can replace. The name must not end in `_` and a number."""
        self._named[name] = value
        if words:
            self._labels.variables[name] = words
        return name

    def name_positions(self, variable: str, names: Mapping[int, str]) -> None:
        """For a listing: what a variable holds at each position, wherever the unit reads it."""
        self._labels.positions[variable] = names

    @contextmanager
    def about(self, comment: str) -> Iterator[None]:
        """A listing has the comment above the lines that are written meanwhile, if there are any."""
        first = len(self._lines)
        yield
        if len(self._lines) > first:
            self._lines[first] = commented(self._lines[first], comment)

    def so_far(self) -> list[object]:
        """Its source, and the values that `constant` has taken but for functions."""
        return [unmarked("\n".join(self._lines)), *(value for value in self._constants.values() if not callable(value))]

    def use(self, function: object) -> str:
        """A function or class of the engine, by its own name."""
        if id(function) not in self._known:
            name = getattr(function, "__name__", "")
            plain = name.isidentifier() and name.isascii() and name not in self._constants
            name = self._known[id(function)] = name if plain else self.name("function")
            self._constants[name] = function
        return self._known[id(function)]

    def wire(self, hint: str, make: Callable[..., object], identity: object = None, *words: object) -> str:
        """Something that each task has its own of, made once for each hint and identity from what `bind` is given."""
        if (hint, identity) not in self._known:
            name = self._known[hint, identity] = hint if identity is None else self.name(hint, *words)
            self._wires[name] = make
        return self._known[hint, identity]

    def line(self, *texts: str) -> None:
        self._lines += ["    " * self._depth + text for text in texts]

    def define(self, name: str, parameters: str) -> None:
        """Begins a function that lasts until the next one, or to the end."""
        self._lines.append(f"    def {name}({parameters}):")
        self._depth = 2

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
        depth = self._depth
        try:
            yield self._lines
        finally:
            self._lines = lines
            self._depth = depth

    def extend(self, lines: list[str]) -> None:
        self._lines += lines

    def finish(self, result: str) -> Generated:
        constants = self._named | self._constants
        arguments = {"constants": list(constants), "wires": list(self._wires)}
        head = [f"    {', '.join(names)}, = {argument}" for argument, names in arguments.items() if names]
        body = "\n".join([*self._lines, f"    return {result}"])
        try:
            factory = _factory("\n".join(["def make(constants, wires):", *head, unmarked(body)]))
        except (SyntaxError, RecursionError, MemoryError) as error:
            if isinstance(error, SyntaxError) and "too many" not in error.msg:
                raise
            raise Mistake("this is nested too deeply to compile", self._place, "split it into parts") from None
        return Generated(body, self._labels, constants, self._wires, factory)


def tuple_of(parts: list[str]) -> str:
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"
