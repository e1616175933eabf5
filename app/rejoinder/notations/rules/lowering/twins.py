"""Finds the rules of a correlation set that can share their state; `operators.twins` says how they do."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from rejoinder.notations.rules.operators.twins import Twins


class Fingerprint(NamedTuple):
    behaviour: bytes  # all that decides what the rule does with an event, but for the lengths of its timers
    lengths: dict[int, int]  # by slot


def twins_among(rules: Mapping[str, Fingerprint | None]) -> list[Twins]:
    alike: dict[bytes, dict[str, dict[int, int]]] = defaultdict(dict)
    for name, fingerprint in rules.items():
        if fingerprint:
            alike[fingerprint.behaviour][name] = fingerprint.lengths
    return [Twins(number, lengths) for number, lengths in enumerate(g for g in alike.values() if len(g) > 1)]
