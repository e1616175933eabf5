"""Compiles a row pattern to its program, and answers questions about that."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from rejoinder.model.problems import Mistake, Place
from rejoinder.notations.sql.operators.pattern import Instruction, RowPattern
from rejoinder.notations.sql.parser import tree as sql

MOST_PARTS = 50_000  # with repetitions and permutations written out


def parts_of(pattern: sql.PatternClause) -> Iterator[sql.PatternClause]:
    yield pattern
    for part in pattern.parts:
        yield from parts_of(part)


def certain_variables(pattern: sql.PatternClause) -> set[str]:
    """Those that have a row in every match."""
    if pattern.variable:
        return {pattern.variable.folded}
    inner = [certain_variables(part) for part in pattern.parts]
    return set.intersection(*inner) if pattern.kind == "either" else set().union(*inner if pattern.least else ())


def _can_be_empty(pattern: sql.PatternClause) -> bool:
    inner = map(_can_be_empty, pattern.parts)
    return not pattern.variable and (not pattern.least or (any(inner) if pattern.kind == "either" else all(inner)))


def compile_pattern(pattern: sql.PatternClause, place: Place) -> RowPattern:
    spellings: dict[str, str] = {}
    for part in parts_of(pattern):
        if part.variable:
            spellings.setdefault(part.variable.folded, part.variable.text)
    writer = _Writer({name: number for number, name in enumerate(spellings)}, place)
    writer.write(pattern, excluded=False)
    return RowPattern(writer.instructions, list(spellings.values()))


class _Writer:
    def __init__(self, numbers: dict[str, int], place: Place) -> None:
        self._numbers, self._place, self._parts = numbers, place, 0
        self.instructions: list[Instruction] = []

    def _add(self, operation: str, first: int = 0, second: int = 0) -> int:
        self.instructions.append(Instruction(operation, first, second))
        return len(self.instructions) - 1

    def write(self, pattern: sql.PatternClause, excluded: bool) -> None:
        self._parts += 1
        if self._parts > MOST_PARTS:
            hint = "PERMUTE takes up to 7 variables; for a large count, write `+` and test COUNT in DEFINE"
            raise Mistake("this pattern is too large", self._place, hint)
        if pattern.variable:
            self._add("row", self._numbers[pattern.variable.folded], excluded)
        elif pattern.kind in ("start", "end"):
            self._add(pattern.kind)
        elif pattern.kind == "repeat":
            self._repeat(pattern, excluded)
        elif pattern.kind == "either":
            self._either(iter(pattern.parts), excluded)
        elif pattern.kind == "permute":
            self._either((sql.PatternClause("sequence", order) for order in permutations(pattern.parts)), excluded)
        else:
            for part in pattern.parts:
                self.write(part, excluded or pattern.kind == "exclude")

    def _either(self, choices: Iterator[sql.PatternClause], excluded: bool) -> None:
        jumps, choice = [], next(choices)
        for later in choices:
            split = self._add("split")
            self.write(choice, excluded)
            jumps.append(self._add("jump"))
            self.instructions[split] = Instruction("split", split + 1, len(self.instructions))
            choice = later
        self.write(choice, excluded)
        for jump in jumps:
            self.instructions[jump] = Instruction("jump", len(self.instructions))

    def _repeat(self, pattern: sql.PatternClause, excluded: bool) -> None:
        (body,), splits, leaves = pattern.parts, [], []
        for _ in range(pattern.least):
            self.write(body, excluded)
        guarded = _can_be_empty(body)
        for _ in range(1 if pattern.most is None else pattern.most - pattern.least):
            splits.append(self._add("split"))
            if guarded:
                self._add("enter")
            self.write(body, excluded)
            if guarded:
                leaves.append(self._add("leave"))
        if pattern.most is None:
            self._add("jump", splits[0])
        end = len(self.instructions)
        for split in splits:
            self.instructions[split] = Instruction(
                "split", *((end, split + 1) if pattern.reluctant else (split + 1, end))
            )
        for leave in leaves:
            self.instructions[leave] = Instruction("leave", end)


def _successors(at: int, instruction: Instruction) -> tuple[int, ...]:
    operation, first, second = instruction
    return {"split": (first, second), "jump": (first,), "leave": (first, at + 1)}.get(operation, (at + 1,))


def rows_before(pattern: RowPattern) -> list[int]:
    """For each variable, the fewest rows that a match has before one of it."""
    never = len(pattern.instructions) + 1
    fewest, before = [0] + [never] * len(pattern.instructions), [never] * len(pattern.variables)
    for at, instruction in enumerate(pattern.instructions):  # one pass will do, since no way back is a short cut
        takes = instruction.operation == "row"
        if takes:
            before[instruction.first] = min(before[instruction.first], fewest[at])
        for successor in _successors(at, instruction):
            fewest[successor] = min(fewest[successor], fewest[at] + takes)
    return before


def still_read(pattern: RowPattern, reads: Sequence[int], replaces: Sequence[int]) -> list[int]:
    """For each instruction, the trackers whose present state a condition can yet read. All sets are bit masks.

    `reads` and `replaces` go by variable.
    """
    needed, changed = [0] * (len(pattern.instructions) + 1), True
    while changed:
        changed = False
        for at, instruction in reversed(list(enumerate(pattern.instructions))):
            mask = 0
            for successor in _successors(at, instruction):
                mask |= needed[successor]
            if instruction.operation == "row":
                mask = (mask | reads[instruction.first]) & ~replaces[instruction.first]
            changed, needed[at] = changed or mask != needed[at], mask
    return needed
