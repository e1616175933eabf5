"""Merges what two people have made of the same value or text. Where they clash, it asks."""

import json
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from rejoinder.console.spans import Value

T = TypeVar("T")
_ALIKE = 0.6  # from this likeness on, an item counts as an edit of another
_MOST_PAIRS = 2500  # that are compared for it


class Sides(NamedTuple, Generic[T]):
    base: T
    mine: T
    theirs: T


Decide: TypeAlias = Callable[[list[str], Sides[Value | None]], Value | None]  # is given the path of a clash


def _is_one_sided(sides: Sides[T]) -> bool:
    return sides.mine == sides.theirs or sides.base in (sides.mine, sides.theirs)


def _changed(sides: Sides[T]) -> T:
    return sides.theirs if sides.mine == sides.base else sides.mine


def merge_values(sides: Sides[Value | None], path: list[str], decide: Decide) -> Value | None:
    """Field by field. None stands for one that is not there."""
    if _is_one_sided(sides):
        return _changed(sides)
    base, mine, theirs = sides
    if isinstance(mine, dict) and isinstance(theirs, dict) and isinstance(base or {}, dict) and (base or path):
        return _merge_mappings(Sides(base if isinstance(base, dict) else {}, mine, theirs), path, decide)
    if isinstance(mine, list) and isinstance(theirs, list) and isinstance(base, list):
        return _merge_lists(Sides(base, mine, theirs), path, decide)
    return decide(path, sides)


def _merge_mappings(sides: Sides[dict[str, Value]], path: list[str], decide: Decide) -> Value:
    keys = list(sides.theirs)
    for before, key in pairwise([None, *sides.mine]):
        if key is not None and key not in keys:
            keys.insert(keys.index(before) + 1 if before in keys else 0, key)
    merged = {key: merge_values(Sides(*(side.get(key) for side in sides)), [*path, key], decide) for key in keys}
    return {key: value for key, value in merged.items() if value is not None}


def _merge_lists(sides: Sides[list[Value]], path: list[str], decide: Decide) -> Value:
    merged: list[Value] = []
    for place, stretch in _stretches(sides, json.dumps):
        if _is_one_sided(stretch):
            kept = _changed(stretch)
            merged += kept
        elif not stretch.base:  # both have added something here
            merged += [*stretch.theirs, *(item for item in stretch.mine if item not in stretch.theirs)]
        elif all(len(side) == 1 for side in stretch):
            item = merge_values(Sides(*(side[0] for side in stretch)), [*path, str(place + 1)], decide)
            merged += [] if item is None else [item]
        else:
            merged += decide([*path, str(place + 1)], Sides(*stretch)) or []
    return merged


def merge_lines(sides: Sides[str], decide: Decide) -> str:
    merged: list[str] = []
    for place, stretch in _stretches(Sides(*(side.split("\n") for side in sides)), str):
        if _is_one_sided(stretch):
            merged += _changed(stretch)
        else:
            texts = Sides[Value | None](*("\n".join(side) if side else None for side in stretch))
            chosen = decide([f"line {place + 1}"], texts)
            merged += [] if chosen is None else [str(chosen)]
    return "\n".join(merged)


def _stretches(sides: Sides[list[T]], text_of: Callable[[T], str]) -> Iterator[tuple[int, Sides[list[T]]]]:
    """Each item that both sides still have, even if edited, and what lies between those. With its place in theirs."""
    base, mine, theirs = (list(map(text_of, side)) for side in sides)
    in_mine, in_theirs = _places(base, mine), _places(base, theirs)
    cuts = [(0, 0, 0)]
    for at in sorted(in_mine.keys() & in_theirs.keys()):
        cuts += [(at, in_mine[at], in_theirs[at]), (at + 1, in_mine[at] + 1, in_theirs[at] + 1)]
    for starts, ends in pairwise([*cuts, (len(base), len(mine), len(theirs))]):
        yield starts[2], Sides(*(side[start:end] for side, start, end in zip(sides, starts, ends, strict=True)))


def _places(base: Sequence[str], later: Sequence[str]) -> dict[int, int]:
    """Where the items of `base` are now."""
    places: dict[int, int] = {}
    for _, first, last, new_first, new_last in SequenceMatcher(None, base, later, False).get_opcodes():
        before, after = range(first, last), range(new_first, new_last)
        if len(before) == len(after):
            places.update(zip(before, after, strict=True))
            continue
        for at in before if len(before) * len(after) <= _MOST_PAIRS else ():
            likeness = {other: SequenceMatcher(None, base[at], later[other]).ratio() for other in after}
            likest = max(likeness, key=likeness.__getitem__, default=0)
            if likeness.get(likest, 0) >= _ALIKE:
                places[at], after = likest, range(likest + 1, new_last)
    return places
