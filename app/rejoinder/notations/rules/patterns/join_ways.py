"""Plans in which order a join takes its operands, and how it looks each up."""

from collections.abc import Collection, Mapping, Sequence

from rejoinder.expressions.searches import Sides, narrowing, plan_search
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.model.types import TIME
from rejoinder.notations.rules.operators.join_logs import Lookup
from rejoinder.notations.rules.operators.joins import Way


class JoinWays:
    """`kept` has the fields in each operand's entries, in the order of the operands."""

    def __init__(self, when: Expr, binder: Binder, kept: Mapping[str, Sequence[Path]]) -> None:
        self._binder, self._kept, self._names = binder, list(kept.values()), list(kept)
        self._tests = [test for test in narrowing([when], binder) if (binder, (TIME,)) not in test.fields()]
        self._lookups: dict[tuple[int, frozenset[int]], Lookup] = {}

    def all(self) -> list[Way]:
        operands = range(len(self._names))
        return [self._way(operand, [other for other in operands if other != operand]) for operand in operands]

    def _way(self, first: int, others: list[int]) -> Way:
        groups = [
            {operand: self._chain(operand, group - {operand}) for operand in group} for group in self._groups(others)
        ]
        chain = self._chain(first, others)
        return Way(chain, [self._lookup(later.operand, frozenset({first})) for later in chain[1:]], groups)

    def _operands(self, test: Expr) -> set[int]:
        return {self._names.index(str(path[0])) for _, path in test.fields()}

    def _groups(self, operands: list[int]) -> list[set[int]]:
        groups: list[set[int]] = []
        for tied in map(self._operands, self._tests):
            if len(tied) > 1 and tied <= set(operands):
                apart = [group for group in groups if not group & tied]
                groups = [*apart, tied.union(*(group for group in groups if group & tied))]
        return groups

    def _chain(self, first: int, others: Collection[int]) -> list[Lookup]:
        """The next operand is one that an equality ties to those before it, or else any other test."""
        chosen, lookups = {first}, []
        while left := sorted(set(others) - chosen):
            operand = max(
                left, key=lambda at: sorted((test.op == "==" for test in self._ties(at, chosen)), reverse=True)
            )
            lookups.append(self._lookup(operand, frozenset(chosen)))
            chosen.add(operand)
        return lookups

    def _ties(self, operand: int, chosen: Collection[int]) -> list[Expr]:
        reads = ((test, self._operands(test)) for test in self._tests)
        return [test for test, read in reads if operand in read and len(read) > 1 and read <= {operand, *chosen}]

    def _lookup(self, operand: int, chosen: frozenset[int]) -> Lookup:
        def number(path: Path) -> int:
            return self._names.index(str(path[0]))

        def read(path: Path) -> str:
            entry = "item" if number(path) == operand else f"probe[{number(path)}]"
            return f"{entry}[3][{self._kept[number(path)].index(path)}]"

        if (operand, chosen) not in self._lookups:
            sides = Sides(self._binder, lambda p: number(p) == operand, lambda p: number(p) in chosen, lambda _: read)
            search = plan_search(self._tests, sides) if self._tests else None
            self._lookups[operand, chosen] = Lookup(operand, search)
        return self._lookups[operand, chosen]
