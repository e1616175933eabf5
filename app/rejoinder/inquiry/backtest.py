"""Compares the responses of two versions of an application to the same recording."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from itertools import groupby
from typing import Any

import msgspec

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import facts
from rejoinder.inquiry.live import LiveService
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import replay
from rejoinder.inquiry.showing import show_event, show_horizon
from rejoinder.kernel.context import Emitted

COLUMNS = ("before", "after", "same", "added", "removed", "changed")
Seen = dict[str, Any]  # an envelope, with `rule`, `session`, `causes` and `sinks`


def backtest(before: Compiled, after: Compiled, recording: Recording) -> dict[str, Any]:
    """`rules` has the counts of each rule, and `differences` each response that is not the same.

    Two responses are the same if their rule, type, time, attributes and sinks are. Of the rest, two count as one that
    changed if they have the same rule, type and session, and either the same causes or the same time.
    """
    if not recording.as_arrived and _differ_in_time(before, after):
        recording.as_arrived = True
        recording.caveats.append("the settings for time differ, so both take each file or partition as a live stream")
    tally: dict[str, Counter[str]] = defaultdict(Counter)
    dead = Counter[str]()
    left: dict[str, list[Seen]] = {"before": [], "after": []}
    sides = _responses(before, recording, "before", dead), _responses(after, recording, "after", dead)
    for _, instant in groupby(merge(*sides, key=lambda entry: entry[0]), lambda entry: entry[0]):
        unmatched: dict[bytes, list[tuple[str, Seen]]] = defaultdict(list)
        for _, side, seen in instant:
            tally[seen["rule"]][side] += 1
            alike = unmatched[msgspec.json.encode([seen[k] for k in ("rule", "type", "data", "sinks")], order="sorted")]
            if alike and alike[-1][0] != side:
                alike.pop()
                tally[seen["rule"]]["same"] += 1
            else:
                alike.append((side, seen))
        for side, seen in (entry for alike in unmatched.values() for entry in alike):
            left[side].append(seen)
    differences = _differences(left["before"], left["after"])
    for difference in differences:
        tally[difference["rule"]][difference["how"]] += 1
    rules = sorted({*tally, *before.context.rules, *after.context.rules})
    return {
        "rules": {rule: {column: tally[rule][column] for column in COLUMNS} for rule in rules},
        "until": show_horizon(recording.horizon),
        "differences": differences,
        "caveats": recording.caveats,
        "dead_letters": {side: dead[side] for side in left},
    }


def backtest_on_kafka(
    service: LiveService, other: Compiled | None, after: Compiled, back: int | None
) -> dict[str, Any]:
    """Against `other`, or else against the deployed version.

    That version plays all of the time, so `sent` counts what each rule gave in fact, under the version of each moment.
    """
    if other:
        return backtest(other, after, service.recording(back, other, after))
    deployed, recording = service.past(back, False, after)
    found = backtest(deployed, after, replace(recording, in_effect=[]))
    sent = Counter({rule: counts["before"] for rule, counts in found["rules"].items()})
    if recording.in_effect or _differ_in_time(deployed, after):
        sent = Counter(each.rule for each in replay(deployed, recording) if isinstance(each, Emitted) and each.rule)
    unplayed = {rule: dict.fromkeys(COLUMNS, 0) for rule in sent}
    rules = dict(sorted((unplayed | found["rules"]).items()))
    return found | {"rules": rules, "sent": {rule: sent[rule] for rule in rules}}


def _differ_in_time(before: Compiled, after: Compiled) -> bool:
    old, new = ({"": each.envelopes, **each.program.sources} for each in (before, after))
    return any(source.timed_as(new[name]) != source for name, source in old.items() if name in new)


def _responses(
    compiled: Compiled, recording: Recording, side: str, dead: Counter[str]
) -> Iterator[tuple[int, str, Seen]]:
    for output in replay(compiled, recording):
        if not isinstance(output, Emitted):
            dead[side] += 1
        elif output.rule:
            yield output.order[0], side, show_event(compiled, output.event) | facts(output) | {"sinks": output.sinks}


def _differences(removed: list[Seen], added: list[Seen]) -> list[dict[str, Any]]:
    found = []
    for shared in (("causes", "time"), ("causes",), ("time",)):

        def fingerprint(seen: Seen, shared: tuple[str, ...] = shared) -> str:
            return repr([seen[name] for name in ("rule", "type", "session", *shared)])

        old: dict[str, list[Seen]] = defaultdict(list)
        for seen in reversed(removed):
            old[fingerprint(seen)].append(seen)
        new, added = added, []
        for seen in new:
            if (partners := old[fingerprint(seen)]) and (seen["causes"] or "time" in shared):
                found.append({"rule": seen["rule"], "how": "changed", "before": partners.pop(), "after": seen})
            else:
                added.append(seen)
        unused = {id(seen) for partners in old.values() for seen in partners}
        removed = [seen for seen in removed if id(seen) in unused]
    found += [{"rule": seen["rule"], "how": "removed", "before": seen} for seen in removed]
    found += [{"rule": seen["rule"], "how": "added", "after": seen} for seen in added]
    return sorted(found, key=lambda difference: (difference.get("after") or difference["before"])["time"].rstrip("Z"))
