"""Checks MATCH_RECOGNIZE and plans it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.times import format_duration
from rejoinder.notations.sql.lowering import patterns
from rejoinder.notations.sql.lowering.event_times import is_read_as_time
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.navigation import MatchNames, Navigation, Variables
from rejoinder.notations.sql.lowering.orders import find_order
from rejoinder.notations.sql.lowering.parts import Matching, Stream, all_or_none
from rejoinder.notations.sql.lowering.rows import Code, Column, Timing, is_exact, position_of, read, stored_key
from rejoinder.notations.sql.lowering.takers import TakerWriter
from rejoinder.notations.sql.operators.look_ahead import AheadMatcher
from rejoinder.notations.sql.operators.matcher import Condition, RowMatcher
from rejoinder.notations.sql.operators.measures import Measures
from rejoinder.notations.sql.operators.navigation import Tracker
from rejoinder.notations.sql.operators.partition import MatchPlan
from rejoinder.notations.sql.operators.pattern import RowPattern
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.planner.past import Past
from rejoinder.sections.context import Context

_THREADS_OF_A_START = 16  # on average, before they count against the cap


def recognize(context: Context, code: Code, clause: sql.Recognize, source: Stream, most_open: int) -> Stream:
    return _Recognition(context, code, clause, source).stream(most_open)


class _Recognition:
    def __init__(self, context: Context, code: Code, clause: sql.Recognize, source: Stream) -> None:
        self._context, self._code, self._clause, self._source = context, code, clause, source
        self._names = Names(context, source.columns)
        self._pattern = patterns.compile_pattern(clause.pattern, clause.clauses["pattern"])
        self._variables = _variables(clause, self._pattern)
        self._before = patterns.rows_before(self._pattern)
        self._history = 0
        self._numbers_conditions = False
        self._measuring = MatchNames(context, source.columns, self._variables, None, whole=clause.rows == "ONE")

    def stream(self, most_open: int) -> Stream:
        clause, code, columns = self._clause, self._code, self._source.columns
        keys, span, skip_to, matcher, (measures, measured), _ = all_or_none(
            self._context.problems,
            [self._partition, self._span, self._skip_to, lambda: self._matcher(most_open), self._measures, self._check],
        )
        code.show(str(self._pattern))
        routed_by = tuple(part for part, at in enumerate(keys) if columns[at].attribute and is_exact(columns[at].type))
        plan = MatchPlan(
            name="",
            reading=self._source.reading,
            layout=self._source.layout,
            partition=code.values(
                [stored_key(read(at, columns[at].type, columns[at].name)) for at in keys], "partition"
            ),
            matcher=matcher,
            measures=measures,
            output=(),
            skip="NEXT" if "all_matches" in clause.clauses else clause.skip,
            skip_to=skip_to,
            span=span,
            absence=clause.duration is not None,
            multiples=clause.multiples,
            all_matches="all_matches" in clause.clauses and not clause.duration,
            numbered=self._measuring.numbered or self._numbers_conditions,
            numbers_conditions=self._numbers_conditions,
            history=self._history,
            most_open=most_open,
            routed_by=routed_by,
        )
        routed = tuple(columns[keys[part]].attribute or "" for part in routed_by)
        matching = Matching(plan, routed, self._bound(plan), self._source.shape(keys), _past_of(plan))
        return Stream(self._source.kind, (), self._columns(keys, measured), matching)

    def _partition(self) -> list[int]:
        keys = []
        for syntax in self._clause.partition_by:
            if (position := position_of(self._names.value(syntax))) is None:
                raise Mistake("PARTITION BY takes columns here", syntax.place, "compute it in a view, and name it")
            keys.append(position)
        return list(dict.fromkeys(keys))

    def _span(self) -> int | None:
        clause = self._clause
        if clause.within and clause.duration:
            raise Mistake("WITHIN and DURATION exclude each other", clause.clauses["absence"])
        if clause.duration:
            return self._names.duration(clause.duration, "DURATION", positive=True)
        return self._names.duration(clause.within, "WITHIN") if clause.within else None

    def _skip_to(self) -> frozenset[int]:
        name, instructions = self._clause.skip_to, self._pattern.instructions
        if not name:
            return frozenset()
        if not (target := self._variables.by_name.get(name.folded)):
            hint = nearest(name.text, self._variables.spellings)
            raise Mistake(f"there is no pattern variable `{name.text}`", name.place, hint)
        opening = [at for at in self._pattern.opening(is_first=True) if at >= 0]
        if all(instructions[at].first in target for at in opening):
            rows = (at for at, instruction in enumerate(instructions) if instruction.operation == "row")
            later = (to for at in rows for to in self._pattern.following(at) if to >= 0)
            if self._clause.skip == "FIRST" or not any(instructions[to].first in target for to in later):
                hint = "matching would resume where it began; write SKIP TO NEXT ROW"
                raise Mistake("this is the first row of every match", name.place, hint)
        return target

    def _check_order(self, order_by: Syntax) -> None:
        position = position_of(self._names.value(order_by))
        if position is None or not self._is_time(self._source.columns[position]):
            hint = "write ROWTIME, or the attribute that the `time` of its type or source names"
            raise Mistake("ORDER BY anything but time is not supported", order_by.place, hint)

    def _check_bounds(self, parts: list[sql.PatternClause]) -> None:
        clause = self._clause
        if any(part.most is None for part in parts) and not clause.within and (clause.multiples or not clause.duration):
            message = "nothing bounds the state of this pattern: it keeps every row for as long as a match stays open"
            hint = "make sure that a row ends each match" if clause.multiples else "add WITHIN and a duration"
            self._context.problems.warn(message, clause.clauses["pattern"], hint)

    def _check(self) -> None:
        clause, places = self._clause, self._clause.clauses
        parts = list(patterns.parts_of(clause.pattern))
        if clause.order_by:
            self._check_order(clause.order_by)
        if "all_matches" in places and "skip" in places and clause.skip != "NEXT":
            raise Mistake("ALL MATCHES skips nothing", places["skip"], "leave out one of the two")
        if clause.rows == "WITH" and ("all_matches" in places or clause.duration):
            raise Mistake("WITH UNMATCHED ROWS is not supported with ALL MATCHES or DURATION", places["per_match"])
        if clause.rows == "WITH" and any(part.kind == "exclude" for part in parts):
            raise Mistake("a pattern with an exclusion cannot give unmatched rows", places["per_match"])
        self._check_bounds(parts)

    def _is_time(self, column: Column) -> bool:
        sources = self._context.application.sources.values()
        return column.is_time or any(is_read_as_time(source, column.attribute or "") for source in sources)

    def _reach_back(self, navigation: Navigation, variables: Iterable[int]) -> None:
        if not navigation.is_classifier:
            self._history = max([self._history, *(navigation.back - self._before[variable] for variable in variables)])

    def _matcher(self, most_open: int) -> RowMatcher:
        pattern, count = self._pattern, len(self._pattern.variables)
        tracked: list[Navigation] = []
        conditions: dict[int, Condition] = {}
        tests: dict[int, Expr] = {}

        def define(name: sql.Name, syntax: Syntax) -> None:
            folded = [variable.casefold() for variable in pattern.variables]
            if name.folded not in folded:
                raise Mistake(
                    f"PATTERN has no variable `{name.text}`", name.place, nearest(name.text, pattern.variables)
                )
            if (variable := folded.index(name.folded)) in conditions:
                raise Mistake(f"`{name.text}` is defined twice", name.place)
            names = MatchNames(self._context, self._source.columns, self._variables, variable, whole=False)
            tests[variable] = names.condition(syntax)
            holds, reads = self._code.value(tests[variable], "define", is_condition=True), []
            self._numbers_conditions |= names.numbered
            for navigation, _ in names.reads:
                if navigation not in tracked:
                    tracked.append(navigation)
                at_hand = navigation.is_latest and variable in navigation.variables and not navigation.shifts_classifier
                self._reach_back(navigation, [variable] if at_hand else navigation.variables)
                reads.append((tracked.index(navigation), at_hand))
            conditions[variable] = Condition(holds, tuple(reads))

        all_or_none(self._context.problems, [partial(define, *definition) for definition in self._clause.definitions])
        trackers = tuple(navigation.tracker_in_condition(self._code, pattern.variables) for navigation in tracked)
        updates, masks = _what_is_kept(pattern, conditions, trackers)
        ahead = max([int(pattern.has("end")), *(-tracker.back for tracker in trackers if tracker.deferred)])
        self._check_extensions(ahead)
        columns, place = len(self._source.columns), self._code.place
        ordered = None if ahead else find_order(pattern, tracked, conditions, tests, columns, place)
        rows = [instruction for instruction in pattern.instructions if instruction.operation == "row"]
        paired = list(zip(tracked, trackers, strict=True))
        writer = TakerWriter(self._code, pattern, paired, updates, conditions, tests, columns)
        return (AheadMatcher if ahead else RowMatcher)(
            pattern,
            tuple(conditions.get(variable) for variable in range(count)),
            trackers,
            tuple(writer.taker(variable, bool(ahead)) for variable in range(count)),
            None if ahead else writer.opener(),
            masks,
            exhaustive=bool(self._clause.duration) or "all_matches" in self._clause.clauses,
            # Conditions on aggregates can split one start into ever more threads.
            most_threads=max(most_open * min(len(rows), _THREADS_OF_A_START), len(rows)),
            ordered=ordered,
            ahead=ahead,
        )

    def _check_extensions(self, ahead: int) -> None:
        for clause, words in (("absence", "DURATION"), ("all_matches", "ALL MATCHES")):
            if (place := self._clause.clauses.get(clause)) and ahead:
                hint = "it decides on a match without the rows that follow; add a variable for the next row"
                raise Mistake(f"{words} does not go with `$`, or with NEXT in DEFINE", place, hint)
            if place and self._numbers_conditions:
                hint = "its matches are numbered as they end, so an open one has no number yet"
                raise Mistake(f"{words} does not go with MATCH_NUMBER in DEFINE", place, hint)

    def _measures(self) -> tuple[Measures, list[Column]]:
        names, items, rows = self._measuring, self._clause.measures, self._clause.rows
        values = all_or_none(self._context.problems, [partial(names.value, item.expression) for item in items])
        columns: list[Column] = []
        for alias, value in zip((item.alias for item in items if item.alias), values, strict=True):
            if any(column.name.casefold() == alias.folded for column in columns):
                raise Mistake(f"two measures are named `{alias.text}`", alias.place)
            columns.append(Column(alias.text, value.type.or_null(rows == "WITH")))
        tracked: list[Navigation] = []
        for navigation, _ in names.reads:
            self._reach_back(navigation, navigation.variables)
            tracked += [navigation] * (navigation not in tracked)
        trackers = tuple(navigation.tracker(self._code) for navigation in tracked)
        reads = tuple((tracked.index(navigation), final) for navigation, final in names.reads)
        ahead = tuple((index, final) for index, final in reads if tracked[index].reads_ahead)
        compute = self._code.values(values, "measures")
        return Measures(self._pattern, trackers, reads, compute, len(items), rows, ahead), columns

    def _columns(self, keys: list[int], measured: list[Column]) -> tuple[Column, ...]:
        """A measure hides the input's column of the same name."""
        hidden = {column.name.casefold() for column in measured}
        columns = [
            replace(column, attribute=column.attribute if at in keys else None, timing=None if at else Timing())
            if (not at or at in keys or self._clause.rows != "ONE") and column.name.casefold() not in hidden
            else Column("", column.type, starred=False)
            for at, column in enumerate(self._source.columns)
        ]
        return *columns, *measured

    def _bound(self, plan: MatchPlan) -> str:
        if plan.span is not None and not plan.multiples:
            rows = f"the rows of {format_duration(plan.span)}"
        elif any(part.most is None for part in patterns.parts_of(self._clause.pattern)):
            rows = "the rows of open matches, which nothing bounds"
        else:
            rows = "the rows of one match, with no limit in time"
        lasting = [f"{plan.history} for PREV"] * bool(plan.history) + ["the number of matches"] * plan.numbered
        lasting += ["that it has had a row"] * plan.anchored + ["matches that wait for a later row"] * plan.looks_ahead
        forever = f"; and for good, {' and '.join(lasting)}" if lasting else ""
        return f"for each partition, {rows}; at most {plan.most_open:,} open matches{forever}"


def _past_of(plan: MatchPlan) -> Past:
    lasts = plan.multiples or plan.history or plan.numbered or plan.anchored or plan.looks_ahead
    return Past(None if lasts else plan.span, windows=[plan.span, plan.history])


def _what_is_kept(
    pattern: RowPattern, conditions: dict[int, Condition], tracked: tuple[Tracker, ...]
) -> tuple[tuple[tuple[int, ...], ...], dict[int, tuple[bool, ...]]]:
    """By variable, the navigations that its rows update. By instruction, those that a condition can still read."""
    variables = range(len(pattern.variables))
    remembered = [set[int]() for _ in variables]
    for variable, condition in conditions.items():
        remembered[variable] = {index for index, at_hand in condition.reads if not at_hand}
    kept = sorted(set[int]().union(*remembered))
    updates = tuple(tuple(index for index in kept if v in tracked[index].variables) for v in variables)
    replaced = [_mask(index for index in indexes if tracked[index].forgets) for indexes in updates]
    masks = patterns.still_read(pattern, list(map(_mask, remembered)), replaced)
    return updates, {
        at: _flags(masks[at], len(tracked))
        for at, instruction in enumerate(pattern.instructions)
        if instruction.operation == "row" and masks[at] != _mask(kept)
    }


def _flags(mask: int, count: int) -> tuple[bool, ...]:
    return tuple(bool(mask >> number & 1) for number in range(count))


def _mask(indexes: Iterable[int]) -> int:
    return sum(1 << index for index in indexes)


def _variables(clause: sql.Recognize, pattern: RowPattern) -> Variables:
    primary = {name.casefold(): number for number, name in enumerate(pattern.variables)}
    by_name = {name: frozenset({number}) for name, number in primary.items()}
    for name, members in clause.subsets:
        if name.folded in by_name:
            raise Mistake(f"`{name.text}` is already a pattern variable or a subset", name.place)
        for member in members:
            if member.folded not in primary:
                hint = nearest(member.text, pattern.variables)
                raise Mistake(f"PATTERN has no variable `{member.text}`", member.place, hint)
        by_name[name.folded] = frozenset(primary[member.folded] for member in members)
    spellings = [*pattern.variables, *(name.text for name, _ in clause.subsets)]
    certain = frozenset(primary[name] for name in patterns.certain_variables(clause.pattern))
    return Variables(by_name, spellings, frozenset(primary.values()), certain)
