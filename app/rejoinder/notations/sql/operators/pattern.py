"""A row pattern as a small program.

Only `row` takes a row. Between two rows the way depends on nothing but the program, so where a thread can be next is
worked out once for each instruction, in the order of preference.
"""

from collections.abc import Sequence
from typing import NamedTuple

MATCH = -1  # in place of an instruction's number: the end of the pattern
AT_END = -2  # likewise, if no row of the partition follows


class Instruction(NamedTuple):
    """
    | operation | does |
    |---|---|
    | row | takes a row as the variable `first`; with `second`, the row is excluded from the output |
    | split | goes to `first`, or else to `second` |
    | jump | goes to `first` |
    | start, end | goes on only before the first row of the partition, or after its last |
    | enter, leave | enclose one round of a repetition. If it took no row, `leave` ends the repetition at `first` |
    """

    operation: str
    first: int = 0
    second: int = 0


class RowPattern:
    def __init__(self, instructions: Sequence[Instruction], variables: Sequence[str]) -> None:
        self.instructions, self.variables = instructions, variables
        self._following: dict[int, tuple[int, ...]] = {}

    def opening(self, is_first: bool) -> tuple[int, ...]:
        """As `following`, before the first row of a match. That may be the first of its partition."""
        key = -2 if is_first else -1
        if key not in self._following:
            self._following[key] = self._explore(0, is_first)
        return self._following[key]

    def following(self, taken: int) -> tuple[int, ...]:
        """The `row` instructions, and perhaps MATCH or AT_END, that can come after this one, the preferred first."""
        if taken not in self._following:
            self._following[taken] = self._explore(taken + 1, is_first=False)
        return self._following[taken]

    def has(self, operation: str) -> bool:
        return any(instruction.operation == operation for instruction in self.instructions)

    def _explore(self, start: int, is_first: bool) -> tuple[int, ...]:
        found: dict[int, None] = {}
        # A way has the number of rounds that were entered since the last row, and whether it has passed an `end`.
        seen, stack = set(), [(start, 0, False)]
        while stack:
            if (way := stack.pop()) in seen:
                continue
            seen.add(way)
            at, fresh, ended = way
            if at == len(self.instructions):
                found[AT_END if ended else MATCH] = None
            elif (operation := self.instructions[at].operation) != "row":
                stack += [(*step, ended or operation == "end") for step in self._steps(at, fresh, is_first)]
            elif not ended:
                found[at] = None
        return tuple(found)

    def _steps(self, at: int, fresh: int, is_first: bool) -> list[tuple[int, int]]:
        """Where an instruction that takes no row leads, the preferred last."""
        match self.instructions[at]:
            case ("split", first, second):
                return [(second, fresh), (first, fresh)]
            case ("jump", first, _):
                return [(first, fresh)]
            case ("enter", _, _):
                return [(at + 1, fresh + 1)]
            case ("leave", first, _):
                return [(first, fresh - 1) if fresh else (at + 1, 0)]
        return [(at + 1, fresh)] if is_first or self.instructions[at].operation == "end" else []

    def __str__(self) -> str:
        lines = []
        for operation, first, second in self.instructions:
            if operation == "row":
                lines.append(f"row {self.variables[first]}" + (" excluded" if second else ""))
            elif operation == "split":
                lines.append(f"split {first} {second}")
            else:
                lines.append(operation if operation in ("enter", "start", "end") else f"{operation} {first}")
        return "\n".join(f"{at:>3} {line}" for at, line in enumerate([*lines, "match"]))
