"""Checks the paths and the time format of a source, which would otherwise fail on every record."""

import re
from datetime import UTC, datetime

from rejoinder.formats.format import Format
from rejoinder.formats.mapping import is_outside
from rejoinder.model.declarations import SourceDeclaration
from rejoinder.model.problems import Place, Problems

_EXAMPLE = datetime(2026, 3, 25, 22, 30, 45, tzinfo=UTC)


def check_source(source: SourceDeclaration, form: Format, problems: Problems) -> None:
    if source.time and source.time.format:
        _check_time_format(source.time.format, source.time.format.place, problems)
    for where in filter(None, (*source.fields.values(), source.type_from, source.time.field if source.time else None)):
        if where in ("key:", "header:"):
            problems.error(f"`{where}` needs a name after it", where.place)
        elif not is_outside(where) and (fault := form.fault_of_path(where.text)):
            problems.error(fault, where.place)


def _check_time_format(pattern: str, place: Place, problems: Problems) -> None:
    directives = re.findall("%(.?)", pattern)
    if not set(directives) - {"%"}:
        problems.error(f"the time format `{pattern}` has no `%` directive", place, 'write it like "%d.%m.%Y %H:%M:%S"')
    elif "Z" in directives:
        problems.error("what `%Z` accepts depends on the host", place, "use `%z` for an offset, or give `zone`")
    elif unknown := sorted(set(directives) - set("aAbBcdfGHIjmMpSuUVwWxXyYz%")):
        problems.error(f"`%{unknown[0]}` is not a directive of a time format", place, "see Python's `strptime`")
    else:
        try:
            datetime.strptime(_EXAMPLE.strftime(pattern), pattern)
        except (ValueError, re.error):
            problems.error(f"the time format `{pattern}` cannot be read: it repeats a directive or lacks one", place)
        if not set(directives) & set("cGxyY"):
            problems.warn("this time format has no year, so its times fall in 1900", place)
        if "I" in directives and "p" not in directives:
            problems.warn("`%I` without `%p` reads every hour as one before noon", place, "`%H` counts to 23")
