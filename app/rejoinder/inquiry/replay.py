"""Plays a recording to an application, in one process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.inquiry.recordings import Recording, Stretch
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import DAWN, Item
from rejoinder.kernel.program import SENSE, Bound, Program
from rejoinder.local.driver import Driver, Output
from rejoinder.model.types import TIME, Event


class Note(NamedTuple):
    """Something that happened in a step. Without a rule, it concerns all that run in the operator that `node` names."""

    version: Compiled  # whose types its events have
    number: int  # of that version; 0 unless it was deployed
    service: str
    order: Item
    rule: str
    key: Any
    node: str
    what: str
    details: dict[str, Any]


class Input(NamedTuple):
    version: Compiled  # the one of its time, whose type it has
    event: Event
    offset: int
    is_waiting: bool  # the service has not read it, or holds it until its time has come


def _inputs_in(stretch: Stretch, compiled: Compiled, horizon: int) -> Iterator[Input]:
    origins = stretch.origins if stretch.readings else ((compiled, offset) for offset in stretch.offsets)
    floor = DAWN if stretch.floor is None else stretch.floor
    for event, (version, offset) in zip(stretch.events, origins, strict=True):
        yield Input(version, event, offset, stretch.is_unread or max(event[TIME], floor) >= horizon)


def inputs_of(compiled: Compiled, recording: Recording) -> Iterator[Input]:
    for stretch in recording.play(compiled)[1]:
        yield from _inputs_in(stretch, compiled, recording.horizon)


def replay(
    compiled: Compiled,
    recording: Recording,
    on_note: Callable[[Note], None] | None = None,
    on_input: Callable[[Input], None] | None = None,
) -> Iterator[Output]:
    """Notes of one operator come in order. Those of conditions and ports need an application compiled for tracing.

    It tells only of the steps that the service has taken. Sense runs a rule without state as soon as it reads an event.
    """
    horizon, faults = recording.horizon, list[Exception]()

    def tell(version: Compiled, number: int, service: str, item: Item, *rest: Any) -> None:
        if on_note and (item[0] < horizon or service == SENSE):
            try:
                on_note(Note(version, number, service, item[:4], *rest))
            except Exception as fault:  # the step would take it for its own, and become a dead letter that never was
                faults.append(fault)

    def traced(version: Compiled, program: Program) -> Program:
        def bind(task: TaskContext) -> Bound:
            task.trace = partial(tell, version, program.version, task.role)
            return program.bind(task)

        return replace(program, bind=bind) if on_note else program

    def tell_of_refusals(stretch: Stretch, reasons: dict[int, str]) -> None:
        for version, event, offset, _ in _inputs_in(stretch, compiled, horizon):
            if offset in reasons:
                number = next(program.version for each, program in versions if each is version)
                details = {"event": event, "why": reasons[offset]}
                tell(version, number, SENSE, (event[TIME], 0, offset, b""), "", None, "source", "refused", details)

    def outputs() -> Iterator[Output]:
        for stretch in stretches:
            for each in _inputs_in(stretch, compiled, horizon) if on_input else ():
                assert on_input
                on_input(each)
            if not stretch.is_unread:
                if refused := _feed(driver, stretch):
                    tell_of_refusals(stretch, dict(refused))
                yield from driver.advance()
        yield from driver.close(None if driver.last_time is None else recording.until(driver.last_time))
        if faults:
            raise faults[0]

    sources, stretches = recording.play(compiled)
    versions = recording.in_effect or [(compiled, compiled.program)]
    first, *later = [traced(*each) for each in versions]
    driver = Driver(first, sources, later=later)
    return (output for output in outputs() if output.order[0] < horizon)


def _feed(driver: Driver, stretch: Stretch) -> list[tuple[int, str]]:
    if not stretch.offsets:
        driver.finish(stretch.input)
    if stretch.floor is not None:
        driver.raise_time(stretch.input, stretch.floor)
    if stretch.readings:
        return driver.feed_versions(stretch.input, stretch.offsets, stretch.readings, time.time_ns() // 1000)
    return driver.feed(stretch.input, stretch.offsets, stretch.events, time.time_ns() // 1000)
