"""A row pattern as a small program.

Only `row` takes a row. Between two rows the way depends on nothing but the program, so where a thread can be next is
worked out once for each instruction, in the order of preference.
"""

from collections.abc import Sequence
from typing import NamedTuple

MATCH = -1  # in place of an instruction's number: the end of the pattern
START = -1  # the instruction before the first


class Instruction(NamedTuple):
    """
    | operation | does |
    |---|---|
    | row | takes a row as the variable `first`; with `second`, the row is excluded from the output |
    | split | goes to `first`, or else to `second` |
    | jump | goes to `first` |
    | enter, leave | enclose one round of a repetition. If it took no row, `leave` ends the repetition at `first` |
    """

    operation: str
    first: int = 0
    second: int = 0


class RowPattern:
    def __init__(self, instructions: Sequence[Instruction], variables: Sequence[str]) -> None:
        self.instructions, self.variables = instructions, variables
        self._following: dict[int, tuple[int, ...]] = {}

    def following(self, taken: int) -> tuple[int, ...]:
        """The `row` instructions, and perhaps MATCH, that can come after this one, the most preferred first."""
        if taken not in self._following:
            self._following[taken] = self._explore(taken + 1)
        return self._following[taken]

    def _explore(self, start: int) -> tuple[int, ...]:
        found: dict[int, None] = {}
        seen, stack = set(), [(start, 0)]  # with the number of rounds that were entered since the last row
        while stack:
            if (way := stack.pop()) in seen:
                continue
            seen.add(way)
            at, fresh = way
            match self.instructions[at] if at < len(self.instructions) else None:
                case None:
                    found[MATCH] = None
                case ("row", _, _):
                    found[at] = None
                case ("split", first, second):
                    stack += (second, fresh), (first, fresh)
                case ("jump", first, _):
                    stack.append((first, fresh))
                case ("enter", _, _):
                    stack.append((at + 1, fresh + 1))
                case (_, first, _):
                    stack.append((first, fresh - 1) if fresh else (at + 1, 0))
        return tuple(found)

    def __str__(self) -> str:
        lines = []
        for operation, first, second in self.instructions:
            if operation == "row":
                lines.append(f"row {self.variables[first]}" + (" excluded" if second else ""))
            elif operation == "split":
                lines.append(f"split {first} {second}")
            else:
                lines.append(operation if operation == "enter" else f"{operation} {first}")
        return "\n".join(f"{at:>3} {line}" for at, line in enumerate([*lines, "match"]))
