"""Checks the paths and the time format of a source, which would otherwise fail on every record."""

import re
from datetime import UTC, datetime

from rejoinder.model.declarations import SourceDeclaration
from rejoinder.model.problems import Place, Problems

_EXAMPLE = datetime(2026, 3, 25, 22, 30, 45, tzinfo=UTC)


def check_source(source: SourceDeclaration, problems: Problems) -> None:
    if source.time and source.time.format:
        _check_time_format(source.time.format, source.time.format.place, problems)
    for where in filter(None, (*source.fields.values(), source.type_from, source.time.field if source.time else None)):
        if where in ("key:", "header:"):
            problems.error(f"`{where}` needs a name after it", where.place)
        elif source.format == "xml" and where != "key" and not where.startswith(("key:", "header:")):
            from rejoinder.model.xpaths import fault_of

            if fault := fault_of(where.text):
                problems.error(f"`{where}` is not an XPath 1.0 expression: {fault}", where.place)


def _check_time_format(form: str, place: Place, problems: Problems) -> None:
    directives = re.findall("%(.?)", form)
    if not set(directives) - {"%"}:
        problems.error(f"the time format `{form}` has no `%` directive", place, 'write it like "%d.%m.%Y %H:%M:%S"')
    elif "Z" in directives:
        problems.error("what `%Z` accepts depends on the host", place, "use `%z` for an offset, or give `zone`")
    elif unknown := sorted(set(directives) - set("aAbBcdfGHIjmMpSuUVwWxXyYz%")):
        problems.error(f"`%{unknown[0]}` is not a directive of a time format", place, "see Python's `strptime`")
    else:
        try:
            datetime.strptime(_EXAMPLE.strftime(form), form)
        except (ValueError, re.error):
            problems.error(f"the time format `{form}` cannot be read: it repeats a directive or lacks one", place)
        if not set(directives) & set("cGxyY"):
            problems.warn("this time format has no year, so its times fall in 1900", place)
        if "I" in directives and "p" not in directives:
            problems.warn("`%I` without `%p` reads every hour as one before noon", place, "`%H` counts to 23")
