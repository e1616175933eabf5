"""The types of a composite's parameters, at each of its operators."""

from collections.abc import Sequence

from rejoinder.expressions.conversions import common_type, describe
from rejoinder.expressions.tree import Binder
from rejoinder.model.problems import AlreadyReported, Problems, nearest
from rejoinder.model.types import Type, list_of
from rejoinder.notations.cedl.lowering.filters import slots_of
from rejoinder.notations.cedl.lowering.tree import OperandNode
from rejoinder.notations.cedl.operators.occurrences import collection
from rejoinder.notations.cedl.parser.declarations import Word


class Slots:
    """A name has one type in the whole composite, and each event's value is brought to it. Raises AlreadyReported."""

    def __init__(self, root: OperandNode, problems: Problems) -> None:
        self._root, self._problems = root, problems
        self.types: dict[str, Type] = {}
        failures, first = problems.failures, dict[str, Word]()
        for word, attribute in (entry for event in root.events() for entry in event.bound):
            before = self.types.setdefault(word.text, attribute.type.required())
            if common := common_type(before, attribute.type):
                self.types[word.text] = common.required()
            else:
                message = f"`{word.text}` is {describe(attribute.type)} here, but {describe(before)} before"
                problems.error(message, word.place, "the same name means the same value", first[word.text].place)
            first.setdefault(word.text, word)
        for name in sorted({name for node in root.walk() for name in node.key}):
            if not self.types[name].is_scalar:
                problems.error(f"`{name}` is {describe(self.types[name])}, which cannot be a key", first[name].place)
        if problems.failures > failures:
            raise AlreadyReported
        self.binders = {node: self._binder(node) for node in root.walk()}

    def _binder(self, node: OperandNode) -> Binder:
        binder, present = Binder("this operand"), _always_present(node)
        for slot in sorted(slots_of(node)):
            name = slot.lstrip("`")
            nullable = [
                e for e in node.events() if name not in e.key for w, a in e.bound if w.text == name and a.type.optional
            ]
            kind = self.types[name].or_null(bool(nullable))
            binder.fields[(slot,)] = (kind if slot == name else list_of(kind)).or_null(slot not in present)
        return binder

    def outputs(self, attributes: Sequence[Word]) -> dict[str, str]:
        """By attribute of the composite: its slot."""
        offered, found = slots_of(self._root), {}
        for name, place in attributes:
            if name in self._root.names:
                found[name] = name if name in offered else collection(name)
            else:
                self._problems.error(f"no operand has a parameter `{name}`", place, nearest(name, self._root.names))
        return found


def _always_present(node: OperandNode) -> set[str]:
    if node.operator == "OR":
        return set.intersection(*map(_always_present, node.parts))
    return set.union(*map(_always_present, node.parts)) if node.operator in ("AND", "SEQ") else slots_of(node)
