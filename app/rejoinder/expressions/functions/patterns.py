"""The functions that match a text: against a regular expression, a pattern of LIKE, or a network."""

import ipaddress
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rejoinder.expressions.calls import Call
from rejoinder.expressions.functions.table import generic, typed
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply, const
from rejoinder.kernel.failures import MOST_SIZE, too_large
from rejoinder.model.problems import Mistake
from rejoinder.model.types import BOOLEAN, LONG, STRING, Type, list_of


@lru_cache(maxsize=1024)
def _regular_expression(text: str) -> Any:
    """RE2 matches in linear time. Raises ValueError."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else error) from None


@typed("matches regexp regexp_like", STRING, STRING, gives=BOOLEAN.or_null(), last=_regular_expression)
@or_null
def matches(text: str, expression: str) -> bool:
    return _regular_expression(expression).search(text) is not None


@generic("like", 2, 3)
def _like(call: Call) -> Expr:
    text, wanted, *given = call.converted(STRING, STRING, STRING)
    escape = given[0] if given else const("", STRING)
    is_fixed = call.try_out(escape, lambda character: _like_pattern("", character))
    is_valid = is_fixed and call.try_out(wanted, lambda pattern: _like_pattern(pattern, escape.value))
    return apply(like, BOOLEAN.or_null(not is_valid), text, wanted, escape)


@or_null
def like(text: str, wanted: str, escape: str) -> bool:
    return _like_pattern(wanted, escape).fullmatch(text) is not None


@lru_cache(maxsize=1024)
def _like_pattern(text: str, escape: str) -> Any:
    if len(escape) > 1:
        raise ValueError("the escape is one character")
    parts, characters = [], iter(text)
    for character in characters:
        if character in "%_" and character != escape:
            parts.append(".*" if character == "%" else ".")
        elif literal := next(characters, "") if character == escape else character:
            parts.append(f"\\x{{{ord(literal):x}}}")
        else:
            raise ValueError("it ends with its escape character")
    return _regular_expression("(?s)" + "".join(parts))


_MAPPED = ipaddress.ip_network("::ffff:0:0/96")
_network: Callable[[str], Any] = lru_cache(maxsize=1024)(lambda text: ipaddress.ip_network(text, strict=False))


@typed("in_cidr", STRING, STRING, gives=BOOLEAN.or_null(), last=_network)
@or_null
def in_cidr(address: str, block: str) -> bool:
    """An IPv4 address and its IPv6 form, such as ::ffff:10.0.0.1, are one address."""
    found, network = ipaddress.ip_address(address), _network(block)
    if isinstance(found, ipaddress.IPv6Address) and network.version == 4:
        return found.ipv4_mapped is not None and found.ipv4_mapped in network
    if found.version == 4 and network.version == 6:
        return network.subnet_of(_MAPPED) and ipaddress.IPv6Address(f"::ffff:{found}") in network
    return found in network


def _text_and_expression(call: Call, *others: Type) -> list[Expr]:
    arguments = call.converted(STRING, STRING, *others)
    call.try_out(arguments[1], _regular_expression)
    return arguments


def _with_group(call: Call) -> list[Expr]:
    arguments = _text_and_expression(call, LONG)
    if len(arguments) == 3 and all(part.op == "const" and part.value is not None for part in arguments[1:]):
        groups, wanted = _regular_expression(arguments[1].value).groups, arguments[2].value
        if not 0 <= wanted <= groups:
            raise Mistake(f"this regular expression has no group {wanted}", call.place, "a group stands in ( )")
    return arguments


@or_null
def extract(text: str, expression: str, group: int = 0) -> str | None:
    compiled = _regular_expression(expression)
    found = compiled.search(text)
    return found.group(group) if found and 0 <= group <= compiled.groups else None


@or_null
def extract_group(text: str, expression: str, group: int | None = None) -> str | None:
    return extract(text, expression, min(_regular_expression(expression).groups, 1) if group is None else group)


@or_null
def extract_all(text: str, expression: str, group: int | None = None) -> list[str | None] | None:
    compiled = _regular_expression(expression)
    group = min(compiled.groups, 1) if group is None else group
    return [found.group(group) for found in compiled.finditer(text)] if 0 <= group <= compiled.groups else None


@or_null
def count_matches(text: str, expression: str) -> int:
    return sum(1 for _ in _regular_expression(expression).finditer(text))


def replace_all(text: str, expression: str, new: str) -> str | None:
    return substitute(text, expression, new.replace("$", "$$"))


@or_null
def substitute(text: str, expression: str, new: str) -> str | None:
    """In the new text `$1` is the first group, and `$$` is a dollar sign."""
    compiled, pieces = _regular_expression(expression), re.findall(r"(?s)\$([0-9])|(?:\$(?=\$))?(.)", new)
    if any(int(group) > compiled.groups for group, _ in pieces if group):
        return None
    parts, end, size = [], 0, len(text)
    for found in compiled.finditer(text):
        put = "".join(found.group(int(group)) or "" if group else plain for group, plain in pieces)
        size += len(put) - len(found.group())
        if size > MOST_SIZE:
            raise too_large()
        parts += [text[end : found.start()], put]
        end = found.end()
    return "".join(parts) + text[end:]


generic("regexp_extract regexp_substr", 2, 3)(lambda call: apply(extract, STRING.or_null(), *_with_group(call)))
generic("extract", 2, 3)(lambda call: apply(extract_group, STRING.or_null(), *_with_group(call)))
generic("regexp_count", 2, 2)(lambda call: apply(count_matches, LONG.or_null(), *_text_and_expression(call)))
generic("regexp_replace", 3, 3)(lambda call: apply(replace_all, STRING.or_null(), *_text_and_expression(call, STRING)))
generic("substitute", 3, 3)(lambda call: apply(substitute, STRING.or_null(), *_text_and_expression(call, STRING)))


@generic("regexp_extract_all extract_all", 2, 3)
def _extract_all(call: Call) -> Expr:
    return apply(extract_all, list_of(STRING.or_null()).or_null(), *_with_group(call))
