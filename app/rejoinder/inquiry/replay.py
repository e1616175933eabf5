"""Plays a recording to an application, in one process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.engine.order import Item
from rejoinder.engine.program import Bound
from rejoinder.engine.task import Task
from rejoinder.inquiry.recordings import Recording
from rejoinder.local.driver import Driver, Output
from rejoinder.model.types import TIME, Event


class Note(NamedTuple):
    """Something that happened in a step. Without a rule, it concerns all that run in the operator that `node` names."""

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
    on_input: Callable[[Event], None] | None = None,
) -> Iterator[Output]:
    """Notes of one operator come in order. Those of conditions and ports need an application compiled for tracing."""

    def tell(service: str, item: Item, *rest: Any) -> None:
        assert on_note
        on_note(Note(service, item[:4], *rest))

    def bind_traced(task: Task) -> Bound:
        task.trace = partial(tell, task.role)
        return compiled.program.bind(task)

    sources, stretches = recording.play(compiled)
    driver = Driver(replace(compiled.program, bind=bind_traced) if on_note else compiled.program, sources)
    for index, offsets, events in stretches:
        if not events:
            driver.finish(index)
        for event in events if on_input else ():
            assert on_input
            on_input(event)
        for offset, reason in driver.feed(index, offsets, events, time.time_ns() // 1000) if events else ():
            event = events[offsets.index(offset)]
            if on_note:
                tell("", (event[TIME], 0, offset, b""), "", None, "source", "refused", {"event": event, "why": reason})
        yield from driver.advance()
    yield from driver.close(None if driver.last_time is None else recording.until(driver.last_time))
