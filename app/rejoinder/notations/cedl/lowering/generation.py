"""Generates a composite's filters and keys, and puts its operators together for a task."""

from collections.abc import Iterable, Mapping

from rejoinder.expressions.checker import check_condition
from rejoinder.expressions.code import Generated, Unit, tuple_of
from rejoinder.expressions.conversions import as_key, convert
from rejoinder.expressions.emitter import Emitter, Reader, event_reader
from rejoinder.expressions.operations import binary
from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.searches import Sides, narrowing, plan_search
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.kernel.indexes import Search
from rejoinder.model.problems import AlreadyReported
from rejoinder.notations.cedl.lowering.filters import slots_of
from rejoinder.notations.cedl.lowering.slots import Slots
from rejoinder.notations.cedl.lowering.tree import OperandNode
from rejoinder.notations.cedl.operators.detector import NO_KEY, Detector
from rejoinder.notations.cedl.operators.occurrences import collection
from rejoinder.notations.cedl.operators.operators import Either, Pair, Settings, SubDetector
from rejoinder.notations.cedl.operators.times import Collected, Count, TimesWindow
from rejoinder.notations.cedl.operators.waiting import Memory
from rejoinder.planner.operators import Wires
from rejoinder.sections import meters
from rejoinder.sections.context import Context


class Generator:
    """Checks the conditions, and writes code that keeps only the slots that are read. Raises AlreadyReported."""

    def __init__(
        self, context: Context, root: OperandNode, slots: Slots, outputs: Iterable[str], continuous: bool
    ) -> None:
        self._context, self._root, self._slots, self._continuous = context, root, slots, continuous
        self.events = {node: Binder.of_event(node.type) for node in root.walk() if node.type}
        failures = context.problems.failures
        self.conditions = {node: self._conditions(node) for node in root.walk()}
        if context.problems.failures > failures:
            raise AlreadyReported
        inner = (test for node in root.walk() if node.parts for test in self.conditions[node])
        self.kept = {*outputs, *(str(path[0]) for test in inner for _, path in test.fields())}
        self.kept.update(name for node in root.walk() for name in (*node.key, *node.shared))
        self.code = {node: self._fill(node) if node.type else self._operator(node) for node in root.walk()}
        self._searches = {node: self._searches_of(node) for node in root.walk()}

    def _searches_of(self, node: OperandNode) -> list[Search]:
        is_pair = node.operator in ("AND", "SEQ")
        return [self._search(node, *node.parts), self._search(node, *node.parts[::-1])] if is_pair else []

    def _search(self, node: OperandNode, waiting: OperandNode, closing: OperandNode) -> Search:
        own = slots_of(waiting) - slots_of(closing)
        given = slots_of(closing) - slots_of(waiting) | set(node.key)

        def reader(unit: Unit) -> Reader:
            return lambda path: f"{'item' if path[0] in own else 'probe'}.get({unit.constant(path[0], 'name')})"

        binder = self._slots.binders[node]
        sides = Sides(binder, lambda path: path[0] in own, lambda path: path[0] in given, reader)
        return plan_search(narrowing(self.conditions[node], binder), sides)

    def parameters(self, event: OperandNode) -> dict[str, Expr]:
        """A name that stands twice in one operand has its first value."""
        read, types = self.events[event].read, self._slots.types
        return {w.text: convert(read(a.name), types[w.text], w.place) for w, a in reversed(event.bound)}

    def _conditions(self, node: OperandNode) -> list[Expr]:
        tests: list[Expr] = []
        if node.type:
            names = self.parameters(node)
            scope = Scope(self._context, Qualifier(self.events[node]), names=names)
            for word, attribute in node.bound:
                if word is not node.names[word.text]:
                    tests.append(binary("==", names[word.text], self.events[node].read(attribute.name), word.place))
        else:
            binder = self._slots.binders[node]
            scope = Scope(self._context, names={str(path[0]): binder.read(*path) for path in binder.fields})
        for condition in node.conditions:
            with self._context.problems.part():
                tests.append(check_condition(condition, scope))
        return tests

    def kept_of(self, event: OperandNode) -> dict[str, Expr]:
        return {name: value for name, value in self.parameters(event).items() if {name, collection(name)} & self.kept}

    def _fill(self, node: OperandNode) -> Generated:
        assert node.type
        unit, values = Unit(node.written.word.place), self.kept_of(node)
        emitter = Emitter(unit, {self.events[node]: event_reader("event", node.type)})
        with unit.block("def fill(event, now)"):
            for test in self.conditions[node]:
                unit.line(f"if not {emitter.holds(test)}: return None")
            for name in node.key:
                if values[name].type.optional:
                    unit.line(f"if {emitter.value(values[name])} is None: return {unit.use(NO_KEY)}")
            entries = (f"{unit.constant(name, 'name')}: {emitter.value(value)}" for name, value in values.items())
            unit.line(f"return {{{', '.join(entries)}}}")
        return unit.finish("fill")

    def _emitter(self, unit: Unit, node: OperandNode) -> Emitter:
        return Emitter(unit, {self._slots.binders[node]: lambda path: f"values.get({unit.constant(path[0], 'name')})"})

    def _key(self, emitter: Emitter, node: OperandNode, names: Iterable[str]) -> str:
        read, place = self._slots.binders[node].read, node.written.word.place
        return emitter.key([as_key(read(name), place) for name in names])

    def _operator(self, node: OperandNode) -> Generated:
        unit = Unit(node.written.word.place)
        emitter, tests = self._emitter(unit, node), self.conditions[node]
        if tests:
            with unit.block("def test(values, now)"):
                unit.line(f"return {' and '.join(map(emitter.holds, tests))}")
        with unit.block("def key_of(values)"):
            unit.line(f"return {self._key(emitter, node, node.key)}")
        return unit.finish(f"{'test' if tests else None}, key_of")

    def describer(self, key: Iterable[str], attributes: Iterable[Expr]) -> Generated:
        unit = Unit(self._root.written.word.place)
        emitter = self._emitter(unit, self._root)
        with unit.block("def describe(values)"):
            values = tuple_of([emitter.value(attribute) for attribute in attributes])
            unit.line(f"return {self._key(emitter, self._root, key) if key else None}, {values}")
        return unit.finish("describe")

    def assemble(self, wires: Wires, detector: Detector, memory: Memory | None) -> SubDetector:
        built: dict[OperandNode, SubDetector] = {}
        for node in self._root.walk():
            built[node] = self._bound(node, built, wires, detector, memory) if node.parts else SubDetector(node.number)
        return built[self._root]

    def _bound(
        self,
        node: OperandNode,
        built: Mapping[OperandNode, SubDetector],
        wires: Wires,
        detector: Detector,
        memory: Memory | None,
    ) -> SubDetector:
        test, key_of = self.code[node].bind(wires)
        settings = Settings(node.inside, test and detector.guarded(test), node.within, key_of)
        parts = [built[part] for part in node.parts]
        if node.operator == "OR":
            return Either(memory, settings, parts)
        assert memory
        if node.operator != "TIMES":
            loose = sorted(node.shared - set(node.key))
            pair = Pair(memory, settings, parts, node.operator == "SEQ", self._continuous, loose, self._searches[node])
            for side, part in enumerate(node.parts):
                for inner in part.walk():
                    if isinstance(window := built[inner], TimesWindow) and set(node.key) <= set(inner.key):
                        window.around.append((pair, side))
            return pair
        collected = Collected(node.key, tuple(name for name in sorted(node.names) if collection(name) in self.kept))
        if node.written.count:
            return Count(memory, settings, parts[0], collected, node.written.count)
        due = detector.window_ends(wires.stage, wires.stage_number)
        window = TimesWindow(memory, settings, parts[0], collected, node.borrowed, due)
        detector.windows[window.number] = window
        wires.task.gauges[meters.TIMERS].append(window.count_open)
        return window
