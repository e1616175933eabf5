"""XPath 1.0, with namespace prefixes left out: names in records match whatever their namespace."""

import re
from functools import lru_cache
from typing import Any

from lxml import etree

_PREFIX = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.-])[^\W\d][\w.-]*+:(?!:)""")


@lru_cache(1024)
def compile_path(path: str) -> Any:
    """Raises etree.XPathError."""
    return etree.XPath(_PREFIX.sub(lambda found: found[1] or "", path), regexp=False, smart_strings=False)


def fault_of(path: str) -> str | None:
    """Why the path cannot be used. libxml2 finds a predicate's variables and functions only when it reaches them."""
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "''", path)
    if "$" in unquoted:
        return "it has a variable"
    for name in re.findall(r"([^\W\d][\w.-]*)\s*\(", unquoted):
        if name not in ("and", "or", "div", "mod") and "unregistered function" in (_failure(f"{name}()") or ""):
            return f"there is no function `{name}`"
    return _failure(path)


def _failure(path: str) -> str | None:
    try:
        compile_path(path)(etree.Element("record"))
    except (etree.XPathError, ValueError) as error:
        return str(error).lower()
    return None
