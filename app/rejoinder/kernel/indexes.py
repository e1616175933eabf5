"""Finds, among many things that wait, the few that a newcomer may fit.

An index only narrows the choice: its user still tests the whole condition. So whatever cannot be worked out here stays
among the candidates, and fails there.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from sortedcontainers import SortedList  # type: ignore[import-untyped]

FEW = 12  # so many are quicker to go through than to index
_HUGE = 1e150  # arithmetic on a greater number may overflow, and then keeps no order
_ANYWHERE = object()  # in place of a key

Sign: TypeAlias = Callable[[Any, Any], Any]  # of a probe and an item; it changes at most once along the order


class Search(NamedTuple):
    place: Callable[[Any], tuple[Any, Any] | None]  # an item's key and its value in the order; None if it fits nothing
    key: Callable[[Any], Any]  # that a probe asks for; None if it fits nothing
    tests: Sequence[Sequence[Sign]]  # of each, one sign must hold. Without any there is no order


class Candidates(NamedTuple):
    most: int
    numbers: Iterable[int]


def has_place(value: object) -> bool:
    """Whether an order can hold this value."""
    return -_HUGE < value < _HUGE if type(value) is float else value is not None


class Index:
    """Items are known by numbers."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._items: dict[int, Any] = {}
        self._places: dict[int, tuple[Any, Any]] = {}
        self._by_key: dict[Any, Any] = {}  # a set of numbers, or with an order a sorted list of (value, number)
        self._anywhere: set[int] = set()

    def add(self, number: int, item: Any) -> None:
        try:
            place = self._search.place(item)
        except Exception:
            place = _ANYWHERE, None
        if place is None:
            return
        key, value = place
        if key is _ANYWHERE or (self._search.tests and not has_place(value)):
            self._anywhere.add(number)
            return
        self._places[number] = place
        if self._search.tests:
            self._items[number] = item
            (self._by_key.get(key) or self._by_key.setdefault(key, SortedList())).add((value, number))
        else:
            self._by_key.setdefault(key, set()).add(number)

    def remove(self, number: int) -> None:
        self._anywhere.discard(number)
        if place := self._places.pop(number, None):
            key, value = place
            self._by_key[key].remove((value, number) if self._search.tests else number)
            self._items.pop(number, None)
            if not self._by_key[key]:
                del self._by_key[key]

    def find(self, probe: Any) -> Candidates | None:
        """In no particular order. None if any item may fit."""
        try:
            held = self._by_key.get(self._search.key(probe), ())
            if not held or not self._search.tests:
                return Candidates(len(held) + len(self._anywhere), chain(held, self._anywhere))
            stretches = [range(len(held))]
            for signs in self._search.tests:
                holding = [self._where(sign, probe, held) for sign in signs]
                stretches = [range(max(a.start, b.start), min(a.stop, b.stop)) for a in stretches for b in holding]
                stretches = list(filter(None, stretches))
        except Exception:
            return None
        numbers = (number for each in stretches for _, number in held.islice(each.start, each.stop))
        return Candidates(sum(map(len, stretches)) + len(self._anywhere), chain(numbers, self._anywhere))

    def _where(self, sign: Sign, probe: Any, held: Any) -> range:
        def holds(at: int) -> bool:
            return bool(sign(probe, self._items[held[at][1]]))

        whole, first = range(len(held)), holds(0)
        if first == holds(-1):
            return whole if first else range(0)
        border = bisect_left(whole, True, key=lambda at: holds(at) != first)
        return whole[:border] if first else whole[border:]
