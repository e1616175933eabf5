"""What only formats can check about a source."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from rejoinder.engine.program import Program
from rejoinder.model.channels import Source
from rejoinder.model.problems import Place, Problems

_EXAMPLE = datetime(2026, 3, 25, 22, 30, 45, tzinfo=UTC)


def check_sources(program: Program, problems: Problems) -> None:
    for source in program.sources.values():
        if source.time and source.time.format:
            _check_time_format(source.time.format, _place(source, source.time.format), problems)
        for where in _places(source):
            if where in ("key:", "header:"):
                problems.error(f"`{where}` needs a name after it", _place(source, where))
            elif source.format == "xml" and where != "key" and not where.startswith(("key:", "header:")):
                _check_xpath(where, _place(source, where), problems)


def _places(source: Source) -> Iterator[str]:
    yield from source.fields.values()
    yield from filter(None, (source.type_from, source.time and source.time.field))


def _place(source: Source, text: str) -> Place:
    """Where the text stands in the source's declaration."""
    start = source.place
    try:
        with open(start.file, encoding="utf-8-sig") as file:
            lines = file.read().splitlines()
    except (OSError, UnicodeError):
        return start
    for number, line in enumerate(lines[max(start.line - 1, 0) :], max(start.line, 1)):
        if text in line:
            return Place(start.file, number, line.index(text) + 1, len(text), line)
    return start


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
        if "I" in directives and "p" not in directives:
            problems.warn("`%I` without `%p` reads every hour as one before noon", place, "`%H` counts to 23")


def _check_xpath(path: str, place: Place, problems: Problems) -> None:
    from lxml import etree

    from rejoinder.formats.xml_records import compile_path

    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "''", path)
    try:
        compile_path(path)(etree.Element("record"))
        if "$" in unquoted:
            raise etree.XPathError("it has a variable")
        for name in re.findall(r"([^\W\d][\w.-]*)\s*\(", unquoted):  # a predicate's functions are found only when run
            _check_function(name)
    except (etree.XPathError, ValueError) as error:
        problems.error(f"`{path}` is not an XPath 1.0 expression: {str(error).lower()}", place)


def _check_function(name: str) -> None:
    from lxml import etree

    try:
        etree.XPath(f"{name}()")(etree.Element("record"))
    except etree.XPathError as error:
        if "Unregistered function" in str(error) and name not in ("and", "or", "div", "mod"):
            raise etree.XPathError(f"there is no function `{name}`") from None
