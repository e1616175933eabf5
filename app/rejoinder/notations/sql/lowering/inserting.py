"""INSERT INTO: makes a query's columns the attributes of a declared event type."""

from rejoinder.expressions.conversions import convert
from rejoinder.expressions.fitting import always_fits
from rejoinder.expressions.storing import stored
from rejoinder.expressions.tree import Expr, const
from rejoinder.model.problems import Mistake, Place, counted, nearest
from rejoinder.model.types import Attribute, EventType
from rejoinder.notations.sql.lowering.parts import RelationPlan, Stream
from rejoinder.notations.sql.lowering.rows import ROWTIME, Code, Column, read, reads
from rejoinder.notations.sql.parser import tree as sql


def as_attributes(
    result: Stream | RelationPlan, kind: EventType, statement: sql.Definition, code: Code
) -> Stream | RelationPlan:
    place, first = statement.name.place, 1 if isinstance(result, Stream) else 0
    given = _by_attribute(list(zip(result.columns, reads(result.columns), strict=True))[first:], kind, statement)
    if first and kind.time and kind.attributes[kind.time].type.kind == "timestamp":
        given.setdefault(kind.time, read(0, ROWTIME.type, ROWTIME.name))
    exprs = []
    for name, attribute in kind.attributes.items():
        if name in given:
            exprs.append(_fitted(convert(given[name], attribute.type, place, name), attribute, place))
        elif attribute.required:
            raise Mistake(f"{kind.name} requires `{name}`, which the query does not give", place)
        else:
            exprs.append(const(attribute.default, attribute.type))
    columns = [Column(name, attribute.type) for name, attribute in kind.attributes.items()]
    if isinstance(result, Stream):
        return result.select(code, [read(0, ROWTIME.type, ROWTIME.name), *exprs], [ROWTIME, *columns])
    return result.select(code, exprs, columns)


def _fitted(expr: Expr, attribute: Attribute, place: Place) -> Expr:
    """A plain column stays one, so that it can still be a key. Its range is tested as the event is made."""
    is_safe = attribute.type.optional or not expr.type.optional or not always_fits(attribute.type)
    return expr if is_safe and expr.op == "field" else stored(expr, attribute.type, attribute.name, place)


def _by_attribute(columns: list[tuple[Column, Expr]], kind: EventType, statement: sql.Definition) -> dict[str, Expr]:
    """By the statement's list; else by name, if all columns have those of attributes; else by position."""
    spellings = {name.casefold(): name for name in kind.attributes} | {name: name for name in kind.attributes}

    def attribute_of(name: str) -> str:
        return spellings.get(name) or spellings.get(name.casefold(), "")

    shown = [(column, expr) for column, expr in columns if not column.passed]
    names = [attribute_of(column.name) for column, _ in shown]
    if not statement.columns and all(names) and len(set(names)) == len(names):
        return {attribute_of(column.name): expr for column, expr in reversed(columns)}
    for listed in statement.columns:
        if not attribute_of(listed.text):
            hint = nearest(listed.text, kind.attributes)
            raise Mistake(f"{kind.name} has no attribute `{listed.text}`", listed.place, hint)
    names = [attribute_of(listed.text) for listed in statement.columns] or list(kind.attributes)
    if len(set(names)) != len(shown):
        message = f"the query gives {counted(len(shown), 'column')} for {counted(len(set(names)), 'attribute')}"
        raise Mistake(message, statement.name.place, f"these are {', '.join(names)}")
    return {name: expr for name, (_, expr) in zip(dict.fromkeys(names), shown, strict=True)}
