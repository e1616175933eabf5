"""Entries of FROM that have rows only beside those of a stream: a business object's instances, and a list's items."""

from collections.abc import Sequence
from dataclasses import replace

from rejoinder.expressions.conversions import as_key, convert, describe
from rejoinder.expressions.operations import logical
from rejoinder.expressions.tree import Expr, const, each, local, operation
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.problems import AlreadyReported, Mistake, counted, nearest
from rejoinder.model.types import STRING
from rejoinder.notations.sql.lowering.joins import links_between
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import Column, position_of
from rejoinder.notations.sql.lowering.standard.sites import Site, need_lasting_rows, produced
from rejoinder.notations.sql.operators.standard.borders import LAST_INSTANT
from rejoinder.notations.sql.operators.standard.row_by_row import extending, looking_up
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.planner.operators import ANY, KEY


def columns_of(site: Site, table: sql.FromEntry, before: Sequence[Column]) -> list[Column]:
    if isinstance(table.origin, sql.Unnest):
        return _items(site, table, before)[1]
    kind = _object(site, table)
    types = [*kind.key.items(), *((name, attribute.type) for name, attribute in kind.attributes.items())]
    return [Column(name, of, table=table.label) for name, of in types]


def _object(site: Site, table: sql.FromEntry) -> BusinessObject:
    objects, name = site.context.objects, table.origin.text if isinstance(table.origin, sql.Name) else ""
    name = name if name in objects else next((own for own in objects if own.casefold() == name.casefold()), name)
    if name in objects.broken:
        raise AlreadyReported
    if name not in objects:
        hint = nearest(name, objects) or "declare it under `entities`, and keep it up to date with a `table` source"
        raise Mistake("FOR SYSTEM_TIME needs a business object", table.place, hint)
    return objects[name]


def join_object(
    site: Site, table: sql.FromEntry, stream: Stream, conditions: list[Expr], columns: Sequence[Column]
) -> Stream:
    kind, width = _object(site, table), len(stream.columns)
    need_lasting_rows(stream, "FOR SYSTEM_TIME", table.place)
    _check_time(site, table, stream)
    links = links_between(conditions, list(range(width)), list(range(width, len(columns))))
    key, others = [], list(conditions)
    for at, (name, wanted) in enumerate(kind.key.items(), width):
        link = next((link for link in links if position_of(link[2]) == at), None)
        if not link:
            raise Mistake(
                f"this join must give the key of {kind.name}", table.place, f"add ON {table.label}.{name} = …"
            )
        others.remove(link[0])
        key.append(as_key(convert(link[1], wanted, table.place, name), table.place))
    condition = site.code.keep(logical("and", others)).function if others else None
    feed = site.routed(stream, KEY if key else ANY, key)
    producer = Producer(
        site.new_id("lookup"),
        (feed,),
        lambda post: [looking_up(post, kind, condition, preserved=bool(table.outer))],
        ", ".join(kind.key),
        objects={kind: bool(key)},
        shown={name: attribute.type for name, attribute in kind.attributes.items()},
    )
    return produced(producer, _as_timed(columns, stream))


def _check_time(site: Site, table: sql.FromEntry, stream: Stream) -> None:
    assert table.as_of
    position = position_of(Names(site.context, stream.columns).value(table.as_of))
    timing = None if position is None else stream.columns[position].timing
    if not timing or not timing.in_order or timing.delay > LAST_INSTANT:
        hint = "write ROWTIME; join the object before anything makes the rows wait"
        raise Mistake("an object can be read only as of the time of the row at hand", table.as_of.place, hint)


def _as_timed(columns: Sequence[Column], stream: Stream) -> list[Column]:
    timed = [replace(column, timing=own.timing) for column, own in zip(columns, stream.columns, strict=False)]
    return [*timed, *columns[len(timed) :]]


def _items(site: Site, table: sql.FromEntry, before: Sequence[Column]) -> tuple[Expr, list[Column]]:
    """A list with a tuple for each item, and the columns of those. A record gives one for each attribute."""
    assert isinstance(table.origin, sql.Unnest)
    items, given = Names(site.context, before).value(table.origin.items), table.origin.columns
    if items.type.kind != "list":
        raise Mistake(f"UNNEST needs a list, but this is {describe(items.type)}", table.origin.items.place)
    if table.outer:
        raise Mistake("an outer join with UNNEST is not supported", table.outer.place, "write CROSS JOIN")
    item = local(items.type.item)
    parts = {table.label: item}
    if (record := item.type.record) and (len(given) != 1 or len(record.attributes) == 1):
        parts = {name: operation("item", a.type, item, const(name, STRING)) for name, a in record.attributes.items()}
    if given and len(given) != len(parts):
        raise Mistake(f"the items have {counted(len(parts), 'column')}", given[0].place)
    names = [name.text for name in given] or list(parts)
    columns = [Column(name, part.type, table=table.label) for name, part in zip(names, parts.values(), strict=True)]
    return each(item, Expr("tuple", STRING, tuple(parts.values())), items), columns


def join_items(site: Site, table: sql.FromEntry, stream: Stream, columns: Sequence[Column]) -> Stream:
    items_of = site.code.value(_items(site, table, stream.columns)[0], "unnest")
    producer = Producer(site.new_id("unnest"), (site.feed(stream, None),), lambda post: [extending(post, items_of)])
    return produced(producer, _as_timed(columns, stream), stream.updating)
