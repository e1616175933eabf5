"""Runs a given/expect case, and says how the responses differ from those expected."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from math import isclose
from pathlib import Path
from typing import Any, NamedTuple

from rejoinder.compiler.build import Compiled, compile_folder
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.kernel.order import NEVER
from rejoinder.local.cases import Case, CaseDeclaration, Expected
from rejoinder.local.driver import Driver, Output
from rejoinder.model import values
from rejoinder.model.times import format_duration
from rejoinder.model.types import FIRST_ATTRIBUTE, TIME, TYPE, Event, EventType


class CaseRunner:
    def __init__(self, folder: Path, params: Path | None, load: Callable[[], Compiled]) -> None:
        """`load` is called only for a case without `params`, since one with them may give those that lack a default."""
        self._folder, self._params, self._load = folder, params, cache(load)

    def run(self, declared: CaseDeclaration) -> list[str]:
        """Gives a line for each difference. Raises InvalidApplication for a mistake in the case."""
        compiled = compile_folder(self._folder, self._params, declared.params) if declared.params else self._load()
        return differences_in(Case(declared, compiled), compiled)


def outputs_of(case: Case, compiled: Compiled) -> list[Output]:
    updates = {kind.update.name: kind.update for kind in compiled.context.objects.values()}
    driver = Driver(compiled.program, [replace(compiled.envelopes, types=compiled.envelopes.types | updates)])
    driver.feed(0, range(len(case.events)), case.events, NEVER)
    return list(driver.close(case.until))


def differences_in(case: Case, compiled: Compiled) -> list[str]:
    outputs, types = outputs_of(case, compiled), compiled.application.types
    got = [_Got(types[o.event[TYPE]], o.event, o.rule) for o in outputs if isinstance(o, Emitted)]
    end = max([case.until or case.start, *(event[TIME] for event in case.events)])
    lines = list(_differences(case, got, end))
    return lines + [f"dead letter {o.rule}: {o.reason}" for o in outputs if isinstance(o, Failure)]


def _fits(wanted: Expected, kind: EventType, event: Event) -> bool:
    if not kind.is_a(wanted.type) or wanted.time not in (None, event[TIME]):
        return False
    return all(_same(value, event[kind.position(name)]) for name, value in wanted.data.items())


def _same(wanted: Any, got: Any) -> bool:
    if isinstance(wanted, float) and isinstance(got, float):
        return isclose(wanted, got, rel_tol=1e-9)
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(_same, wanted, got))
    if isinstance(wanted, dict) and isinstance(got, dict):
        return wanted.keys() == got.keys() and all(_same(value, got[key]) for key, value in wanted.items())
    return bool(wanted == got)


def _pair_up(fitting: list[list[int]]) -> dict[int, int]:
    """As many pairs as there can be, by response: a loose expectation must not use up a strict one's response."""
    partners: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for response in sorted(fitting[wanted], key=lambda at: at in partners):
            if response not in tried:
                tried.add(response)
                if response not in partners or place(partners[response], tried):
                    partners[response] = wanted
                    return True
        return False

    for wanted in range(len(fitting)):
        place(wanted, set())
    return partners


class _Got(NamedTuple):
    type: EventType
    event: Event
    rule: str | None


def _differences(case: Case, got: list[_Got], end: int) -> Iterator[str]:
    partners = _pair_up([[at for at, (kind, e, _) in enumerate(got) if _fits(w, kind, e)] for w in case.expected])
    for index, wanted in enumerate(case.expected):
        if index not in partners.values():
            hint = "; time stops before that, so add `until`" if wanted.time and wanted.time > end else ""
            yield f"missing     {_shown(case, wanted.time, wanted.type, wanted.data)} ({wanted.place}{hint})"
    for at, (kind, event, rule) in enumerate(got):
        if at not in partners:
            data = dict(zip(kind.attributes, event[FIRST_ATTRIBUTE:], strict=True))
            yield f"unexpected  {_shown(case, event[TIME], kind, data)} (from {rule or 'the input'})"


def _shown(case: Case, time: int | None, kind: EventType, data: dict[str, Any]) -> str:
    plain = {name: values.write(kind.attributes[name].type, value) for name, value in data.items()}
    at = "" if time is None else f"at: {'-' if time < case.start else ''}{format_duration(abs(time - case.start))}, "
    return f"{{{at}type: {kind.name}, data: {json.dumps(plain, ensure_ascii=False)}}}"
