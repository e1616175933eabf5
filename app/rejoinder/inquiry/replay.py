"""Plays a recording to an application, in one process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.inquiry.recordings import Recording
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import Item
from rejoinder.kernel.program import Bound, Program
from rejoinder.local.driver import Driver, Output
from rejoinder.model.types import TIME, Event


class Note(NamedTuple):
    """Something that happened in a step. Without a rule, it concerns all that run in the operator that `node` names."""

    version: Compiled  # whose types its events have
    service: str
    order: Item
    rule: str
    key: Any
    node: str
    what: str
    details: dict[str, Any]


def replay(
    compiled: Compiled,
    recording: Recording,
    on_note: Callable[[Note], None] | None = None,
    on_input: Callable[[Event], None] = lambda event: None,
) -> Iterator[Output]:
    """Notes of one operator come in order. Those of conditions and ports need an application compiled for tracing."""

    def tell(version: Compiled, service: str, item: Item, *rest: Any) -> None:
        if on_note:
            on_note(Note(version, service, item[:4], *rest))

    def traced(version: Compiled, program: Program) -> Program:
        def bind(task: TaskContext) -> Bound:
            task.trace = partial(tell, version, task.role)
            return program.bind(task)

        return replace(program, bind=bind) if on_note else program

    sources, stretches = recording.play(compiled)
    first, *later = [traced(*each) for each in recording.in_effect or [(compiled, compiled.program)]]
    driver = Driver(first, sources, later=later)
    for index, offsets, events, floor, readings in stretches:
        if not offsets:
            driver.finish(index)
        if floor is not None:
            driver.raise_time(index, floor)
        for event in events:
            on_input(event)
        if readings:
            driver.feed_versions(index, offsets, readings, time.time_ns() // 1000)
        for offset, why in () if readings else driver.feed(index, offsets, events, time.time_ns() // 1000):
            event = events[offsets.index(offset)]
            tell(
                compiled, "", (event[TIME], 0, offset, b""), "", None, "source", "refused", {"event": event, "why": why}
            )
        yield from driver.advance()
    yield from driver.close(None if driver.last_time is None else recording.until(driver.last_time))
