"""Checks the expressions of DEFINE and MEASURES, and finds what each has to know of the match."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rejoinder.expressions import calls, operations
from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import NOTHING, TRUE, Expr
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.model.types import LONG, STRING, Type, list_of
from rejoinder.notations.sql.lowering.names import NAMES, OF_GROUPS, OF_MATCHES, Names
from rejoinder.notations.sql.lowering.rows import Code, Column, moved, position_of, positions_in, read
from rejoinder.notations.sql.operators.navigation import Tracker, fold, shifted_classifier
from rejoinder.sections.context import Context

MOST_OFFSET = 10_000
_CLASSIFIER, _NUMBER = -1, -2  # in place of a column's position


@dataclass(frozen=True)
class Variables:
    by_name: Mapping[str, frozenset[int]]  # variables and subsets, in lower case
    spellings: Sequence[str]
    every: frozenset[int]
    certain: frozenset[int]  # those that have a row in every match


@dataclass(frozen=True)
class Navigation:
    function: str  # first, last, array_agg or an aggregate
    variables: frozenset[int]
    value: Expr
    offset: int = 0
    back: int = 0  # below zero for NEXT
    distinct: bool = False

    @property
    def is_latest(self) -> bool:
        return self.function == "last" and not self.offset

    @property
    def classifies(self) -> bool:
        """Whether it reads more than a row's columns."""
        return bool({_CLASSIFIER, _NUMBER} & positions_in(self.value))

    @property
    def is_classifier(self) -> bool:
        return position_of(self.value) == _CLASSIFIER

    @property
    def shifts_classifier(self) -> bool:
        return bool(self.back) and self.is_classifier

    @property
    def reads_ahead(self) -> bool:
        """Whether it may need a row that has not come. No row after the match has a variable."""
        return self.back < 0 and not self.is_classifier

    def tracker(self, code: Code) -> Tracker:
        value = code.value(moved(self.value, lambda position: position + 2 * self.classifies), "tracked")
        add, result = fold(self.function, self.value.type, self.offset, self.distinct)
        return Tracker(self.variables, value, self.classifies, self.back, add, result, self.is_latest)

    def tracker_in_condition(self, code: Code, names: Sequence[str]) -> Tracker:
        """`names` are those of all variables."""
        tracker = self.tracker(code)
        if self.shifts_classifier:
            chosen = {names[variable] for variable in self.variables}
            add, result = shifted_classifier(chosen, self.back, tracker.add, tracker.result)
            every = frozenset(range(len(names)))
            return tracker._replace(variables=every, back=0, add=add, result=result, forgets=False)
        return tracker._replace(deferred=self.reads_ahead)


class _OfMatch(Names):
    def __init__(self, context: Context, columns: Sequence[Column], variables: Variables) -> None:
        super().__init__(context, columns)
        self.variables = variables

    def qualifies(self, name: str) -> bool:
        return name.casefold() in self.variables.by_name or super().qualifies(name)

    def qualifiers(self) -> list[str]:
        return list(self.variables.spellings)


class _OneRow(_OfMatch):
    """Inside FIRST, LAST, PREV, NEXT or an aggregate, where all columns are those of one row."""

    chosen: frozenset[int] | None = None
    shifted = False  # whether the row may lie outside the match

    def choose(self, name: str | None, place: Place) -> None:
        if name and not self.qualifies(name):
            raise Mistake(f"there is no pattern variable `{name}`", place, nearest(name, self.variables.spellings))
        chosen = self.variables.by_name.get((name or "").casefold(), self.variables.every)
        if self.chosen not in (None, chosen):
            raise Mistake("all columns in here must belong to the same pattern variable", place)
        self.chosen = chosen

    def column(self, syntax: Syntax, table: str | None) -> Expr:
        self.choose(table, syntax.place)
        return super().column(syntax, None)

    def call(self, syntax: Syntax) -> Expr:
        if syntax.value == "classifier":
            calls.count_arguments("CLASSIFIER", syntax.parts, 0, 1, syntax.place)
            if syntax.parts and syntax.parts[0].kind not in NAMES:
                raise Mistake("CLASSIFIER takes the name of a subset", syntax.parts[0].place)
            self.choose(syntax.parts[0].value if syntax.parts else None, syntax.place)
            return read(_CLASSIFIER, STRING.or_null(self.shifted))
        if syntax.value == "match_number":
            calls.count_arguments("MATCH_NUMBER", syntax.parts, 0, 0, syntax.place)
            return read(_NUMBER, LONG)
        if syntax.value in (*OF_GROUPS, *OF_MATCHES):
            hint = "only FIRST or LAST directly inside PREV or NEXT can be nested"
            raise Mistake(
                f"{syntax.value.upper()} cannot be used inside another function of the match", syntax.place, hint
            )
        return super().call(syntax)


class MatchNames(_OfMatch):
    """For the condition of the variable `defining`, or else for measures.

    A condition reads the row at hand, and after its columns each of `reads`. Measures read the match's number, and
    then each of `reads`. With `whole`, measures see only whole matches.
    """

    def __init__(
        self, context: Context, columns: Sequence[Column], variables: Variables, defining: int | None, whole: bool
    ) -> None:
        super().__init__(context, columns, variables)
        self._defining, self._whole = defining, whole
        self.reads: list[tuple[Navigation, bool]] = []  # and whether it is FINAL
        self._reads_number = self._shifted = False

    @property
    def numbered(self) -> bool:
        return self._reads_number or any(_NUMBER in positions_in(navigation.value) for navigation, _ in self.reads)

    def _inside(self) -> _OneRow:
        inside = _OneRow(self.context, self.columns, self.variables)
        inside.shifted = self._shifted
        return inside

    def resolve(self, syntax: Syntax) -> Expr | None:
        if syntax.kind not in ("running", "final"):
            return super().resolve(syntax)
        call, final = self._unscoped(syntax)
        return self._read(*self._navigation(call), final)

    def _unscoped(self, syntax: Syntax) -> tuple[Syntax, bool]:
        if syntax.kind not in ("running", "final"):
            return syntax, False
        if syntax.parts[0].value not in (*OF_GROUPS, "first", "last", "array_agg", "collect"):
            raise Mistake(f"{syntax.kind.upper()} belongs before FIRST, LAST or an aggregate", syntax.place)
        if syntax.kind == "final" and self._defining is not None:
            raise Mistake("FINAL cannot be used in DEFINE", syntax.place, "a condition sees only the rows so far")
        return syntax.parts[0], syntax.kind == "final"

    def column(self, syntax: Syntax, table: str | None) -> Expr:
        return self._read(*self._one_row("last", syntax, 0), final=False)

    def call(self, syntax: Syntax) -> Expr:
        if syntax.value == "match_number":
            calls.count_arguments("MATCH_NUMBER", syntax.parts, 0, 0, syntax.place)
            if self._defining is not None:
                return self._read(*self._one_row("last", syntax, 0), final=False)
            self._reads_number = True
            return read(0, LONG)
        if syntax.value in ("prev", "next"):
            return self._neighbour(syntax)
        if syntax.value in (*OF_GROUPS, *OF_MATCHES):
            return self._read(*self._navigation(syntax), final=False)
        return super().call(syntax)

    def _navigation(self, call: Syntax) -> tuple[Navigation, Type]:
        if call.value == "classifier":
            return self._one_row("last", call, 0)
        if call.value in ("first", "last"):
            offset = _offset(call, 0)
            return self._one_row(call.value, call.parts[0], offset)
        inside = self._inside()
        if call.value in ("array_agg", "collect"):
            calls.count_arguments(call.value.upper(), call.parts, 1, 1, call.place)
            function, distinct = call.value, call.parts[0].kind == "distinct"
            value = inside.value(call.parts[0].parts[0] if distinct else call.parts[0])
            keeps_nulls = function == "array_agg"
            result = (
                list_of(value.type) if keeps_nulls else AGGREGATES[function].gives(function, value.type, call.place)
            )
        else:
            (function, _, distinct), value, result = inside.aggregate(call)
            if call.parts[0].kind == "star":
                inside.choose(call.parts[0].value, call.parts[0].place)
        return Navigation(function, inside.chosen or self.variables.every, value, distinct=distinct), result

    def _one_row(self, function: str, syntax: Syntax, offset: int) -> tuple[Navigation, Type]:
        inside = self._inside()
        value = inside.value(syntax)
        return Navigation(function, inside.chosen or self.variables.every, value, offset), value.type

    def _neighbour(self, call: Syntax) -> Expr:
        back = _offset(call, 1) * (1 if call.value == "prev" else -1)
        argument, final = self._unscoped(call.parts[0])
        nested = argument.kind == "call" and argument.value in ("first", "last")
        self._shifted = True
        try:
            navigation, kind = self._navigation(argument) if nested else self._one_row("last", call.parts[0], 0)
        finally:
            self._shifted = False
        navigation = replace(navigation, back=back)
        if self._defining is None or navigation.is_classifier or _CLASSIFIER not in positions_in(navigation.value):
            return self._read(navigation, kind, final)

        def navigated(part: Expr) -> Expr | None:
            """A condition follows variables and columns in different ways."""
            found = self._read(replace(navigation, value=part), part.type, final) if part.op == "field" else None
            return found and replace(found, type=part.type)

        no_row = operations.is_null(self._read(replace(navigation, value=TRUE), TRUE.type, final))
        return Expr("if", kind.or_null(), (no_row, NOTHING, navigation.value.rewrite(navigated)))

    def _read(self, navigation: Navigation, kind: Type, final: bool) -> Expr:
        at_hand = self._defining in navigation.variables
        if at_hand and navigation.is_latest and not navigation.back and not navigation.classifies:
            return navigation.value
        has_row = (self._whole or final) and bool(navigation.variables & self.variables.certain)
        present = navigation.function in ("count", "count_distinct") or (
            has_row and not navigation.offset and not navigation.back
        )
        if (navigation, final) not in self.reads:
            self.reads.append((navigation, final))
        first = 1 if self._defining is None else len(self.columns)
        return read(first + self.reads.index((navigation, final)), kind.or_null(not present))


def _offset(call: Syntax, default: int) -> int:
    calls.count_arguments(call.value.upper(), call.parts, 1, 2, call.place)
    if len(call.parts) == 1:
        return default
    offset = call.parts[1]
    if offset.kind != "literal" or type(offset.value) is not int or offset.value > MOST_OFFSET:
        raise Mistake(f"an offset is a whole number from 0 to {MOST_OFFSET:,}", offset.place)
    return offset.value
