"""Parameters: their types as CEDL writes them, and how they bind to an event type's attributes."""

from collections.abc import Sequence

from rejoinder.model import types
from rejoinder.model.problems import Mistake, Problems, nearest
from rejoinder.model.types import Attribute, EventType, Type
from rejoinder.notations.cedl.parser.declarations import Parameter, Primitive, Word

# Whole and real numbers are all 64 bits wide, so a `float` parameter loses nothing of a Python float.
_SPELLINGS = {
    types.STRING: "String char Character UUID",
    types.LONG: "int long short byte Integer",
    types.DOUBLE: "float double",
    types.BOOLEAN: "boolean bool",
    types.DECIMAL: "BigDecimal decimal",
    types.TIMESTAMP: "Timestamp Instant Date",
    types.DURATION: "Duration",
    types.BYTES: "bytes",
}
_NAMES = [name for names in _SPELLINGS.values() for name in names.split()]
_TYPES = {name.lower(): kind for kind, names in _SPELLINGS.items() for name in names.split()}
_MONEY = Type("decimal", precision=38, scale=9)  # Avro needs both numbers


def _written_type(word: Word) -> Type:
    if word.text.lower() not in _TYPES:
        raise Mistake(f"there is no parameter type `{word.text}`", word.place, nearest(word.text, _NAMES))
    return _TYPES[word.text.lower()]


def _held_as(kind: Type) -> Type:
    return _MONEY if kind is types.DECIMAL else kind


def as_written(given: Sequence[Parameter]) -> dict[str, Attribute]:
    """Attributes that these parameters would fit. One without a plain type is null."""
    kinds = (_TYPES.get(parameter.type.text.lower() if parameter.type else "", types.NULL) for parameter in given)
    return {str(at): Attribute(str(at), _held_as(kind).or_null()) for at, kind in enumerate(kinds)}


def _fits(word: Word, kind: Type) -> bool:
    if kind.kind == "null":
        return True
    if not kind.is_scalar:
        return word.text.lower() in (kind.kind, "object") or word.text == (kind.record and kind.record.name)
    written = _written_type(word)
    if written.is_number:
        return kind.is_whole if written.is_whole else kind.is_number
    return written.kind == kind.kind or (word.text.lower(), kind.kind) == ("date", "date")


def bind_parameters(kind: EventType, given: Sequence[Parameter], problems: Problems) -> list[tuple[Word, Attribute]]:
    attributes = [attribute for attribute in kind.attributes.values() if attribute.name != kind.time]
    order = f"parameters bind by position: {kind.name}({', '.join(attribute.name for attribute in attributes)})"
    if len(given) > len(attributes):
        extra = given[len(attributes)].name
        raise Mistake(f"{kind.name} has no attribute left for `{extra.text}`", extra.place, order)
    for (name, written), attribute in zip(((p.name, p.type) for p in given), attributes, strict=False):
        with problems.part():
            if written and not _fits(written, attribute.type):
                message = f"`{name.text}` stands for {kind.name}.{attribute.name}, which is {attribute.type}"
                raise Mistake(f"{message}, not {written.text}", written.place, order)
        if name.text != attribute.name and any(name.text == other.name for other in attributes):
            message = f"`{name.text}` stands for {kind.name}.{attribute.name}, not for {kind.name}.{name.text}"
            if attribute.name not in (parameter.name.text for parameter in given):
                problems.warn(message, name.place, order)
    return [(parameter.name, attribute) for parameter, attribute in zip(given, attributes, strict=False)]


def distinct(words: Sequence[Word], problems: Problems) -> dict[str, Word]:
    found: dict[str, Word] = {}
    for word in words:
        if found.setdefault(word.text, word) is not word:
            problems.error(f"`{word.text}` is named twice", word.place, also=found[word.text].place)
    return found


def primitive_attributes(primitive: Primitive, problems: Problems) -> dict[str, Attribute]:
    """Each attribute is the method's parameter of that name."""
    distinct([parameter.name for parameter in primitive.parameters], problems)
    offered = {parameter.name.text: parameter for parameter in primitive.parameters}
    attributes = {}
    for name, word in distinct(primitive.attributes, problems).items():
        with problems.part():
            if name not in offered:
                message = f"the method {primitive.method} has no parameter `{name}`"
                raise Mistake(message, word.place, nearest(name, offered))
            if not (written := offered[name].type):
                raise Mistake(f"`{name}` needs a type", offered[name].name.place, f"such as `String {name}`")
            attributes[name] = Attribute(name, _held_as(_written_type(written)))
    return attributes
