"""The functions that hash a text, encode it, or read JSON or a URL from it."""

import base64
import hashlib
import json
import re
from functools import lru_cache
from urllib.parse import quote_plus, unquote_plus, urlsplit

from rejoinder.expressions.calls import Call
from rejoinder.expressions.functions.table import generic, typed
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply
from rejoinder.model.types import BOOLEAN, LONG, STRING

_STEP = re.compile(r"""\.([^.\[\]*]+)|\[([0-9]{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]""")
_URL_PARTS = ("PROTOCOL", "HOST", "PATH", "QUERY", "REF", "AUTHORITY", "USERINFO", "FILE")


def _declare_hash(name: str) -> None:
    def digest(text: str) -> str:
        return hashlib.new(name, text.encode(errors="replace"), usedforsecurity=False).hexdigest()

    digest.__name__ = name
    typed(name, STRING, gives=STRING)(digest)


for _name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
    _declare_hash(_name)

typed("url_encode", STRING, gives=STRING)(quote_plus)
typed("url_decode", STRING, gives=STRING)(unquote_plus)


@typed("to_base64", STRING, gives=STRING)
def to_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


@typed("from_base64", STRING, gives=STRING.or_null())
@or_null
def from_base64(text: str) -> str:
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True).decode()


@generic("hex")
def _hex(call: Call) -> Expr:
    return apply(hexadecimal, STRING, *call.converted(LONG if call.first.type.is_whole else STRING))


def hexadecimal(value: int | str) -> str:
    return value.encode(errors="replace").hex().upper() if isinstance(value, str) else f"{value % 2**64:X}"


@generic("parse_url", 2, 3)
def _parse_url(call: Call) -> Expr:
    arguments = call.converted(STRING, STRING, STRING)
    call.try_out(arguments[1], _check_url_part)
    return apply(parse_url, STRING.or_null(), *arguments)


def _check_url_part(part: str) -> None:
    if part.upper() not in _URL_PARTS:
        raise ValueError(f"the parts are {', '.join(_URL_PARTS)}")


@or_null
def parse_url(url: str, part: str, key: str | None = None) -> str | None:
    found = urlsplit(url)
    if not found.scheme:
        return None
    if key is not None:
        pairs = (pair.partition("=") for pair in found.query.split("&") if part.upper() == "QUERY")
        return next((value for name, _, value in pairs if name == key), None)
    file = f"{found.path}?{found.query}" if found.query else found.path
    user = found.netloc.rpartition("@")[0] or None
    parts = found.scheme, found.hostname, found.path, found.query or None, found.fragment or None, found.netloc, user
    return (*parts, file)[_URL_PARTS.index(part.upper())]


@lru_cache(maxsize=1024)
def _json_path(written: str) -> tuple[str | int, ...]:
    path = re.sub(r"(?i)^(lax|strict) +", "", written.strip())
    if path[:1] != "$" or _STEP.sub("", path[1:]):
        raise ValueError("a path is written as in $.items[0].name")
    return tuple(int(index) if index else name + "".join(quoted) for name, index, *quoted in _STEP.findall(path[1:]))


class _Digits(str):
    """A number of JSON, as it was written."""


def _found_in(text: str, path: str) -> list[object]:
    """The value at the path, or nothing. Raises ValueError."""
    try:
        value = json.loads(text, parse_float=_Digits, parse_int=_Digits)
    except RecursionError:
        return []
    for step in _json_path(path):
        steps = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
        if step not in steps:
            return []
        value = value[step]
    return [value]


@typed("json_value", STRING, STRING, gives=STRING.or_null(), last=_json_path)
@or_null
def json_value(text: str, path: str) -> str | None:
    [value] = _found_in(text, path) or [None]
    return json.dumps(value) if isinstance(value, bool) else str(value) if isinstance(value, str) else None


@typed("json_exists", STRING, STRING, gives=BOOLEAN, last=_json_path)
def json_exists(text: str, path: str) -> bool:
    return bool(or_null(_found_in)(text, path))
