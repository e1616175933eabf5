"""The application's parameters, with the values that a file or a test case gives them."""

from collections.abc import Mapping

from rejoinder.expressions.values import spelt
from rejoinder.model import document
from rejoinder.model.document import Entries, Node, Scalar
from rejoinder.model.event_types import read_attribute, read_literal
from rejoinder.model.problems import Mistake, Problems, nearest
from rejoinder.sections.context import Context


def read_params(text: str, file: str, problems: Problems) -> dict[Scalar, Node]:
    given: dict[Scalar, Node] = {}
    with problems.part():
        for root in document.parse(text, file, problems):
            if isinstance(root, Entries):
                given |= root
            elif root:
                raise Mistake("expected a mapping of parameters to values here", root.place)
    return given


def declare_params(context: Context, given: Mapping[Scalar, Node]) -> None:
    declared = context.application.params
    for name in given:
        if name not in declared and name not in declared.broken:
            context.problems.error(f"there is no parameter `{name}`", name.place, nearest(name, declared))
    for name, typed in declared.items():
        declared.broken.add(name)
        with context.problems.part():
            attribute = read_attribute(name, typed, context.types)
            if name not in given and attribute.required:
                raise Mistake(
                    f"the parameter `{name}` has no value", name.place, "give it a `default`, or use --params"
                )
            value = read_literal(attribute.type, given[name]) if name in given else attribute.default
            text = str(given[name]) if name in given else attribute.default_text
            context.params[name.text] = spelt(value, attribute.type, text)
            declared.broken.remove(name)
