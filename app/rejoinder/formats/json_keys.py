"""Paths into JSON. A key may hold several steps with dots between them, and may be in another letter case."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from rejoinder.model.values import BadValue

Steps: TypeAlias = tuple[str, ...]
_STEP = re.compile(r"""\[(\d+)\]|\["((?:[^"]|"")*)"\]|\['((?:[^']|'')*)'\]|((?:(?!\[(?:\d+\]|["']))[^.])+)""")
_NEEDS_QUOTES = re.compile(r"[.\[]|^$|^\$$")


class Found(NamedTuple):
    keys: Steps  # as the record has them
    value: Any


@lru_cache(1024)
def steps_of(path: str) -> Steps:
    """`items[0].sku`, `$.items.0.sku` and `["items"][0]['sku']` are the same path."""
    steps = []
    for found in _STEP.finditer(path[1:] if path.startswith(("$.", '$["', "$['")) else path):
        quote = {2: '"', 3: "'"}.get(found.lastindex or 0)
        step = found[found.lastindex or 0]
        steps.append(step.replace(quote * 2, quote) if quote else step)
    return tuple(steps) or (path,)


def path_of(keys: Steps) -> str:
    """What `steps_of` reads as those."""
    quoted = ('["' + key.replace('"', '""') + '"]' if _NEEDS_QUOTES.search(key) else "." + key for key in keys)
    return "".join(quoted).removeprefix(".")


def folded(steps: Sequence[str]) -> str:
    """The same for all ways in which a record may spell the path."""
    return ".".join(steps).casefold()


def item_of(items: list[Any], step: str) -> list[Any]:
    """The item that a step of a path names, or none."""
    return items[int(step) : int(step) + 1] if step.isascii() and step.isdigit() and len(step) < 10 else []


def exactly(value: Any, steps: Steps) -> Found | None:
    """Where a path is there twice, the shorter key wins."""
    inner = value
    for step in steps:
        if type(inner) is not dict or step not in inner:
            return _search(value, steps, ()) if steps[1:] or type(inner) is list else None
        inner = inner[step]
    return Found(steps, inner)


def _search(value: Any, steps: Steps, before: Steps) -> Found | None:
    if not steps:
        return Found(before, value)
    if isinstance(value, list):
        return _search(item[0], steps[1:], (*before, steps[0])) if (item := item_of(value, steps[0])) else None
    if isinstance(value, dict):
        for taken in range(1, len(steps) + 1):
            key = ".".join(steps[:taken])
            if key in value and (found := _search(value[key], steps[taken:], (*before, key))):
                return found
    return None


def in_another_case(value: Any, steps: Steps, taken: Container[str] = ()) -> Found | None:
    """For a path that is not there exactly. What is `taken` belongs to other attributes. Raises BadValue."""
    found = [each for each in _spellings(value, folded(steps), ()) if ".".join(each.keys) not in taken]
    if found[1:]:
        first, second = (f"`{path_of(each.keys):.60}`" for each in found[:2])
        raise BadValue(f"ambiguous: the record has both {first} and {second}, and neither is spelt exactly so")
    return found[0] if found else None


def _spellings(value: Any, wanted: str, before: Steps) -> Iterator[Found]:
    if isinstance(value, dict):
        members = [(key, item) for key, item in value.items() if wanted.startswith(str(key).casefold())]
    else:
        index = wanted.partition(".")[0]
        members = [(index, item) for item in item_of(value, index)] if isinstance(value, list) else []
    for key, item in members:
        rest = wanted[len(str(key).casefold()) :]
        if not rest:
            yield Found((*before, str(key)), item)
        elif rest[0] == ".":
            yield from _spellings(item, rest[1:], (*before, str(key)))


def dotted_members(value: Any, steps: Sequence[str]) -> dict[str, Any]:
    """What keys with dots put into the object at a path: `{"log.level": 1}` gives `log` the member `level`."""
    members: dict[str, Any] = {}
    wanted = ".".join(steps).split(".")
    for key, item in value.items() if isinstance(value, dict) else ():
        parts = str(key).split(".")
        shared = min(len(parts), len(wanted))
        if len(parts) != len(wanted) and folded(parts[:shared]) == folded(wanted[:shared]):
            members |= {".".join(parts[shared:]): item} if parts[shared:] else dotted_members(item, wanted[shared:])
    return members


def with_dotted_members(found: Any, value: Any, steps: Sequence[str]) -> Any:
    """`found` is what stands at the path itself, if anything does."""
    members = dotted_members(value, steps) if found is None or isinstance(found, dict) else {}
    return members | (found or {}) if members else found
