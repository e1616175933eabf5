"""The values that a term gives: the head of a `DETECT`, or the inputs of an action."""

from collections.abc import Mapping

from rejoinder.expressions.checker import check
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.operations import mapping
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.storing import stored
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, const
from rejoinder.model.problems import Mistake
from rejoinder.model.types import Attribute, EventType, Type
from rejoinder.notations.dura.lowering.names import check_declarable, find_attribute, new_attribute, pascal_case
from rejoinder.notations.dura.lowering.reading import whole_variable
from rejoinder.notations.dura.parser.tree import Field, Term, Valued, Variable


def syntax_of(field: Field, kind: Type | None) -> Syntax | None:
    """The field's value, unless it is a record that is written out."""
    if isinstance(field, Valued):
        return field.value
    variable = field if isinstance(field, Variable) else whole_variable(field, kind)
    if variable and variable.type:
        raise Mistake("only an input of `FOR` is given a type", variable.type.place)
    return Syntax("name", variable.name.place, variable.name.text) if variable else None


def values_of(term: Term, attributes: Mapping[str, Attribute], scope: Scope, owner: str, noun: str) -> list[Expr]:
    """One for each attribute. Their code raises CannotDo for a value that does not fit. Raises Mistake."""
    given: dict[str, Expr] = {}
    for field in term.fields:
        name, place = find_attribute(field.name, attributes, owner, noun), field.name.place
        if name in given:
            raise Mistake(f"`{name}` is given twice", place)
        kind = attributes[name].type
        if syntax := syntax_of(field, kind):
            given[name] = stored(convert(check(syntax, scope), kind, syntax.place, name), kind, name, syntax.place)
        elif kind.record and isinstance(field, Term):
            parts = values_of(field, kind.record.attributes, scope, kind.record.name, "attribute")
            given[name] = mapping(kind, kind.record.attributes, parts)
        else:
            raise Mistake(f"`{name}` takes one value", place)
    for name, attribute in attributes.items():
        if name not in given and attribute.required:
            raise Mistake(f"{owner} needs a value for its {noun} `{name}`", term.name.place, f"add `{name}{{…}}`")
    return [given.get(name) or const(attribute.default, attribute.type) for name, attribute in attributes.items()]


def types_of(term: Term, scope: Scope, owner: str) -> dict[str, Type]:
    """The attributes of a type that only this term declares. Raises Mistake."""
    found: dict[str, Type] = {}
    for field in term.fields:
        check_declarable(field.name)
        name = new_attribute(field.name)
        if syntax := syntax_of(field, None):
            found[name] = check(syntax, scope).type
        else:
            assert isinstance(field, Term)
            inner = owner + pascal_case(name)
            attributes = {n: Attribute(n, kind) for n, kind in types_of(field, scope, inner).items()}
            found[name] = Type("record", record=EventType(inner, attributes, full_name=inner, place=field.name.place))
    return found
