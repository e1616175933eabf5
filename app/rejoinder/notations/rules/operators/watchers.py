"""Which open sessions have an object condition that waits on which instance."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from rejoinder.kernel.dealing import Dealer
from rejoinder.kernel.memberships import Memberships
from rejoinder.kernel.order import sortable
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.store import Store
from rejoinder.notations.rules.operators.patterns import Slots

Watched: TypeAlias = tuple[str, bytes]  # a business object, and the packed key of an instance
Watches: TypeAlias = Mapping[Any, Iterable[tuple[int, str]]]  # by rule: each condition's slot and business object
States: TypeAlias = Mapping[Any, Slots]  # of a session, by rule


def watcher_table(owner: OperatorId) -> str:
    return f"{owner.table()} %watchers"


def watched_in(states: States, watches: Watches) -> Iterator[tuple[str, Watched]]:
    """Each with its rule."""
    for rule, slots in states.items():
        yield from ((rule, (name, slots[slot])) for slot, name in watches.get(rule, ()) if slots[slot] is not None)


class Watchers:
    """After a deploy, and until its sweep ends, it may also name sessions that no longer wait."""

    def __init__(
        self, store: Store, owner: OperatorId, watches: Watches, dealer: Dealer, states_of: Callable[[Any], States]
    ) -> None:
        self._watches = watches
        self._sessions = Memberships(
            store, watcher_table(owner), dealer, lambda watched, key: bool(self.rules_on(watched, states_of(key)))
        )

    def rules_on(self, watched: Watched, states: States) -> list[str]:
        return list(dict.fromkeys(rule for rule, each in watched_in(states, self._watches) if each == watched))

    def sessions_on(self, watched: Watched) -> list[Any]:
        return sorted(self._sessions.of(watched), key=sortable)

    def enter(self, key: Any, states: States) -> None:
        for _, watched in watched_in(states, self._watches):
            self._sessions.add(watched, key)

    def leave(self, key: Any, states: States) -> None:
        for _, watched in watched_in(states, self._watches):
            self._sessions.discard(watched, key)

    def move(self, key: Any, states: States, name: str, former: bytes | None, instance: bytes | None) -> None:
        """One condition has turned to another instance, as `states` shows already."""
        if former is not None and not self.rules_on((name, former), states):
            self._sessions.discard((name, former), key)
        if instance is not None:
            self._sessions.add((name, instance), key)
