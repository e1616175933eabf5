"""Checks the paths and the time format of a source, which would otherwise fail on every record."""

import re
from datetime import UTC, datetime

from rejoinder.formats import time_formats
from rejoinder.formats.format import Format
from rejoinder.formats.mapping import is_outside
from rejoinder.model.declarations import SourceDeclaration
from rejoinder.model.problems import Place, Problems

_EXAMPLE = datetime(2026, 3, 25, 22, 30, 45, tzinfo=UTC)


def check_source(source: SourceDeclaration, form: Format, problems: Problems) -> None:
    places = list(filter(None, (*source.fields.values(), source.time)))
    for pattern in filter(None, (place.format for place in places)):
        _check_time_format(pattern, pattern.place, problems)
    for where in filter(None, (*(place.field for place in places), source.type_from)):
        if where in ("key:", "header:"):
            problems.error(f"`{where}` needs a name after it", where.place)
        elif not is_outside(where) and (fault := form.fault_of_path(where.text)):
            problems.error(fault, where.place)


def _check_time_format(pattern: str, place: Place, problems: Problems) -> None:
    directives = re.findall("%(.?)", pattern)
    if not set(directives) - {"%"}:
        problems.error(f"the time format `{pattern}` has no `%` directive", place, 'write it like "%d.%m.%Y %H:%M:%S"')
    elif unknown := sorted(set(directives) - set("aAbBcdfGHIjmMpSuUVwWxXyYzZ%")):
        problems.error(f"`%{unknown[0]}` is not a directive of a time format", place, "see Python's `strptime`")
    else:
        try:
            time_formats.parse(_EXAMPLE.strftime(pattern), pattern, UTC, _EXAMPLE.year)
        except (ValueError, re.error):
            problems.error(f"the time format `{pattern}` cannot be read: it repeats a directive or lacks one", place)
        if not set(directives) & set("cdGjUVWxyY"):
            problems.warn("this time format has no day, so its times fall on the first of a month", place)
        if "I" in directives and "p" not in directives:
            problems.warn("`%I` without `%p` reads every hour as one before noon", place, "`%H` counts to 23")
