"""Rules to the recipe of SARI's second experiment, whose own rules are not published.

They read ten event types, test seven attributes each, and are dealt round the correlation sets. A tenth have an
aggregate and a tenth a business object. The others wait for one unusual event and then for a second.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from random import Random
from typing import Any, NamedTuple

from benchmarks.streams import DIMENSIONS, Event

_NUMBERS = ("value", "code", "load", "retries", "seconds")
_WINDOW = 60_000
_EXPIRE = 600_000


class Rule(NamedTuple):
    number: int
    form: str  # sequence, aggregate or object
    dimension: str
    first: str  # event types
    second: str
    value: int  # thresholds
    code: int
    load: int


def make(count: int, sets: int) -> list[Rule]:
    random, rules = Random(count), []
    for n in range(count):
        form = {1: "aggregate", 2: "object"}.get(n % 10, "sequence")
        first = (n + n // 10) % 10
        types = f"T{first}", f"T{(first + random.randrange(1, 10)) % 10}"
        thresholds = random.randrange(900, 990), random.randrange(20), random.randrange(20, 60)
        rules.append(Rule(n, form, list(DIMENSIONS)[n % sets], *types, *thresholds))
    return rules


def application(rules: list[Rule]) -> dict[str, Any]:
    fields = dict.fromkeys((*DIMENSIONS, "jobId"), "string") | dict.fromkeys(_NUMBERS, "int")
    sets = dict.fromkeys(rule.dimension for rule in rules)
    counted = [rule for rule in rules if rule.form == "object"]
    return {
        "events": {"Step": {"fields": fields}, **{f"T{n}": {"extends": "Step"} for n in range(10)}},
        "correlations": {f"By{name}": {"match": {"Step": name}, "expire": f"{_EXPIRE}ms"} for name in sets},
        "measures": {f"Faults{rule.number}": {"key": {"of": "string"}} for rule in counted},
        "rules": {f"rule-{rule.number}": _declaration(rule) for rule in rules},
    }


def _declaration(rule: Rule) -> dict[str, Any]:
    unusual = f"value > {rule.value} and code != {rule.code} and load > {rule.load}"
    further = 'retries > 0 and seconds < 300 and agentType != "a0" and hostGroup != "h0"'
    alert = {"emit": "Alert", "with": {"rule": rule.number}}
    short = {"event": rule.first, "correlation": f"By{rule.dimension}"}
    if rule.form == "aggregate":
        high = f"avg({rule.first}.value within {_WINDOW}ms) > 500"
        return short | {"when": f"{unusual} and {further} and {high}", "then": [alert]}
    if rule.form == "object":
        measure, key = f"Faults{rule.number}", {"of": f"={rule.dimension}"}
        often = {"when": f"{measure}[{rule.dimension}] % 3 == 2"}
        then = [{"update": measure, "key": key, "add": 1}, alert | often]
        return short | {"when": f"{unusual} and {further}", "then": then}
    later = 'retries > 3 and seconds < 60 and agentType != "a0" and hostGroup != first.hostGroup'
    nodes = {
        "first": {"event": rule.first, "when": unusual},
        "second": {"event": rule.second, "after": "first", "when": later},
        "found": {"signal": {"jobId": "=second.jobId"}, "after": "second", "reset": True},
    }
    return {"pattern": {"correlation": f"By{rule.dimension}", "nodes": nodes}, "then": [alert]}


def answers(rules: list[Rule], events: Iterable[Event]) -> Iterator[tuple[str, int]]:
    """No session of these inputs expires and then sees another event."""
    states: list[dict[str, Any]] = [{} for _ in rules]
    by_type = defaultdict(list)
    for rule in rules:
        for kind in (rule.first, rule.second) if rule.form == "sequence" else (rule.first,):
            by_type[kind].append(rule)
    for at, kind, data in events:
        for rule in by_type[kind]:
            if _fires(rule, states[rule.number], at, kind, data):
                yield data["jobId"], rule.number


def _fires(rule: Rule, state: dict[str, Any], at: int, kind: str, data: dict[str, Any]) -> bool:
    key = data[rule.dimension]
    if kind != rule.first:
        later = data["retries"] > 3 and data["seconds"] < 60 and data["agentType"] != "a0"
        return later and state.get(key, data["hostGroup"]) != data["hostGroup"] and bool(state.pop(key))
    unusual = data["value"] > rule.value and data["code"] != rule.code and data["load"] > rule.load
    if rule.form == "sequence":
        if unusual:
            state[key] = data["hostGroup"]
        return False
    if rule.form == "aggregate":
        state.setdefault(key, deque()).append((at, data["value"]))
    if not (unusual and data["retries"] > 0 and data["seconds"] < 300):
        return False
    if data["agentType"] == "a0" or data["hostGroup"] == "h0":
        return False
    if rule.form == "object":
        state[key] = state.get(key, 0) + 1
        return bool(state[key] % 3 == 0)
    window = state[key]
    while window[0][0] < at - _WINDOW:
        window.popleft()
    return bool(sum(value for _, value in window) > 500 * len(window))
