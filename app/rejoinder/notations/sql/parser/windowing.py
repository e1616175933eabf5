"""The arguments of TUMBLE, HOP, CUMULATE and SESSION, in FROM and in their older place in GROUP BY."""

from collections.abc import Sequence
from dataclasses import replace

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, nearest
from rejoinder.notations.sql.parser import tree as sql

_NEEDED = {
    "TUMBLE": ("TIMECOL", "SIZE"),
    "HOP": ("TIMECOL", "SLIDE", "SIZE"),
    "CUMULATE": ("TIMECOL", "STEP", "SIZE"),
    "SESSION": ("TIMECOL", "GAP"),
}
_OF_GROUPS = ("tumble", "hop", "session")
_BORDERS = {"start": "window_start", "end": "window_end", "rowtime": "window_time", "proctime": "window_time"}


def windowing(
    name: sql.Name,
    rows: sql.FromEntry,
    partition_by: tuple[Syntax, ...],
    given: Sequence[tuple[sql.Name | None, Syntax]],
) -> sql.Windowing:
    function = name.text.upper()
    if function not in _NEEDED:
        raise Mistake(f"there is no table function `{name.text}`", name.place, nearest(function, _NEEDED))
    needed = _NEEDED[function]
    known = needed if function == "SESSION" else (*needed, "OFFSET")
    names = [label.text.upper() if label else "".join(known[at : at + 1]) for at, (label, _) in enumerate(given)]
    if len(set(names)) < len(names) or not set(needed) <= set(names) <= set(known):
        lengths = ", ".join(word.lower() for word in needed[1:])
        raise Mistake(f"write {function}(TABLE Stream, DESCRIPTOR(ROWTIME), {lengths})", name.place)
    if partition_by and function != "SESSION":
        raise Mistake("only SESSION takes PARTITION BY", partition_by[0].place, "list the columns in GROUP BY")
    arguments = {label: value for label, (_, value) in zip(names, given, strict=True)}
    time = arguments["TIMECOL"]
    if time.kind == "call" and time.value == "descriptor" and len(time.parts) == 1:
        arguments["TIMECOL"] = time.parts[0]
    return sql.Windowing(sql.Name(function, name.place), rows, partition_by, arguments)


def with_table_function(query: sql.Query) -> sql.Query:
    """`GROUP BY TUMBLE(t, size)` as the query that has TUMBLE in FROM."""
    call = next((key for key in query.group_by if key.kind == "call" and key.value in _OF_GROUPS), None)
    if not call:
        return query
    if query.tables[1:]:
        raise Mistake(f"{call.value.upper()} in GROUP BY takes one stream", call.place, "join them in a subquery")
    [table], keys = query.tables, tuple(key for key in query.group_by if key is not call)
    partition_by = keys if call.value == "session" else ()
    origin = windowing(sql.Name(call.value, call.place), table, partition_by, [(None, part) for part in call.parts])
    borders = {f"{call.value}_{suffix}": column for suffix, column in _BORDERS.items()}

    def renamed(syntax: Syntax) -> Syntax:
        if syntax.kind == "call" and syntax.value in borders:
            return Syntax("name", syntax.place, borders[syntax.value])
        return replace(syntax, parts=tuple(map(renamed, syntax.parts)))

    return replace(
        query,
        items=tuple(replace(item, expression=renamed(item.expression)) for item in query.items),
        tables=(sql.FromEntry(call.place, origin, alias=sql.Name(table.label, table.place)),),
        group_by=(*keys, *(Syntax("name", call.place, column) for column in dict.fromkeys(_BORDERS.values()))),
        having=query.having and renamed(query.having),
    )
