"""Generates what tries a row as one variable of a pattern, and what tells that a row can start no match."""

from collections.abc import Mapping, Sequence

from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.emitter import Emitter
from rejoinder.expressions.operations import logical
from rejoinder.expressions.tree import Expr
from rejoinder.notations.sql.lowering.navigation import Navigation
from rejoinder.notations.sql.lowering.rows import ROW, Code, position_of
from rejoinder.notations.sql.operators.matcher import Condition, Taker
from rejoinder.notations.sql.operators.navigation import Tracker
from rejoinder.notations.sql.operators.pattern import RowPattern
from rejoinder.notations.sql.operators.rows import Function


class TakerWriter:
    """`tests` are the expressions of the `conditions`, over a row of so many `columns` and then what each reads."""

    def __init__(
        self,
        code: Code,
        pattern: RowPattern,
        tracked: Sequence[tuple[Navigation, Tracker]],
        updates: Sequence[Sequence[int]],
        conditions: Mapping[int, Condition],
        tests: Mapping[int, Expr],
        columns: int,
    ) -> None:
        self._code, self._pattern, self._tracked, self._updates = code, pattern, tracked, updates
        self._conditions, self._tests, self._columns = conditions, tests, columns

    def taker(self, variable: int, ahead: bool) -> Taker:
        unit, condition = Unit(self._code.place), self._conditions.get(variable)
        name = unit.constant(self._pattern.variables[variable])
        with unit.block("def take(matcher, summary, seen, at)"):
            unit.line("row = seen.entries[at]")
            if updated := self._updates[variable]:
                states = [f"summary[{index}]" for index in range(len(self._tracked) + ahead)]
                for index in updated:
                    states[index] = self._following(unit, index, name)
                unit.line(f"summary = {tuple_of(states)}")
            if condition:
                self._judge(unit, variable, [self._read(unit, *read, name) for read in condition.reads], ahead)
            else:
                unit.line("return summary")
        take: Taker = unit.finish("take").bind()
        return take

    def _copied(self, index: int) -> int | None:
        """The column whose latest value the tracker holds as it is, if that is all that it does."""
        navigation = self._tracked[index][0]
        is_plain = navigation.is_latest and not navigation.back and not navigation.classifies
        return position_of(navigation.value) if is_plain and navigation.value.type.is_scalar else None

    def _following(self, unit: Unit, index: int, name: str) -> str:
        if (column := self._copied(index)) is not None:
            return f"(row[{column}],)"
        return f"{unit.constant(self._tracked[index][1].following, 'following')}(summary[{index}], seen, at, {name})"

    def _read(self, unit: Unit, index: int, at_hand: bool, name: str) -> str:
        tracker, read = self._tracked[index][1], unit.name("read")
        if at_hand:
            unit.line(f"{read} = {unit.constant(tracker.value_at, 'value_at')}(seen, at, {name})")
        elif self._copied(index) is not None:
            unit.line(f"{read} = summary[{index}] and summary[{index}][0]")
        else:
            unit.line(f"{read} = {unit.constant(tracker.result, 'result')}(summary[{index}])")
        return read

    def _judge(self, unit: Unit, variable: int, reads: list[str], ahead: bool) -> None:
        if ahead and reads:
            unit.line(f"return matcher.judge({variable}, summary, [{', '.join(reads)}], seen, at)")
            return
        if signs := self._conditions[variable].signs:
            with unit.block("if seen.signs is not None"):
                unit.line(
                    f"{', '.join(reads)}, = seen.sampled({unit.constant(signs, 'signs')}, row, {tuple_of(reads)})"
                )
        sources = [*(f"row[{at}]" for at in range(self._columns)), *reads]
        holds = Emitter(unit, {ROW: lambda path: sources[int(path[0])]}).holds(self._tests[variable])
        with unit.block("try"):
            unit.line(f"return summary if {holds} else None")
        with unit.block("except Exception as why"):
            unit.line(f"{unit.constant(self._code.faults.note, 'note')}(why, row)")

    def opener(self) -> Function | None:
        """What is false of a row that no match can start with. None if that depends on more than the row."""
        opening = self._pattern.opening(is_first=True)
        if self._pattern.has("start") or any(at < 0 for at in opening):
            return None
        variables = dict.fromkeys(self._pattern.instructions[at].first for at in opening)
        if not variables or not all(map(self._needs_only_the_row, variables)):
            return None
        unit = Unit(self._code.place)
        test = logical("or", [self._tests[variable] for variable in variables])
        with unit.block("def may_open(row)"):
            with unit.block("try"):
                unit.line(f"return {Emitter(unit, {ROW: lambda path: f'row[{path[0]}]'}).holds(test)}")
            with unit.block("except Exception"):
                unit.line("return True")  # the matcher meets the same fault, and reports it
        may_open: Function = unit.finish("may_open").bind()
        return may_open

    def _needs_only_the_row(self, variable: int) -> bool:
        """Nor may anything fail that is noted of the row before its condition is tested."""
        noted = (self._tracked[index][0].value for index in self._updates[variable])
        condition = self._conditions.get(variable)
        return bool(condition and not condition.reads and all(value.op in ("field", "const") for value in noted))
