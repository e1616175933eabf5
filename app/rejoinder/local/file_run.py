"""Runs an application on files: feeds the driver, and prints what the sinks would take."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import BinaryIO

from rejoinder.compiler.build import Compiled
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.files.arriving import as_they_arrive
from rejoinder.formats.files.blocks import Block, Listener
from rejoinder.formats.files.reading import file_inputs
from rejoinder.formats.files.sorting import sort_files
from rejoinder.formats.provenance import facts, with_facts
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.local.driver import Driver, in_order
from rejoinder.local.summary import PASSED_ON, Summary
from rejoinder.model.channels import Source
from rejoinder.model.times import format_time
from rejoinder.model.types import ID, TIME, TYPE, Event
from rejoinder.model.values import BadValue

_PRINTED_AT_ONCE = 1000


class FileRun:
    """Call `feed` and then `close`. Both raise Mistake for a file that cannot be read."""

    def __init__(
        self,
        compiled: Compiled,
        files: Sequence[tuple[str, Source]],
        output: BinaryIO,
        summary: Summary,
        as_arrived: bool = False,
        encoding: str | None = None,
        why: bool = False,
    ) -> None:
        self._why = why
        self._application, self._output, self._summary = compiled.application, output, summary
        self._listener = Listener(self._bad_record, summary.note, encoding=encoding)
        self._files, self._as_arrived = file_inputs(files, self._listener), as_arrived
        # Sorted, all files of a source are one input; as they arrived, each file is one.
        sources = [source for _, source in files]
        sources = sources if as_arrived else list({source.name: in_order(source) for source in sources}.values())
        self._driver = Driver(compiled.program, sources)
        self._input_of = {source.name: index for index, source in enumerate(sources)}
        self._fed = self._refused = 0
        self._first_time: int | None = None

    @property
    def taken(self) -> int:
        return self._fed - self._refused

    def feed(self) -> None:
        if self._as_arrived:
            self._feed_as_arrived()
            return
        listener = self._listener
        listener.on_progress = lambda file, share: self._summary.progress(
            f"reading {file}: {listener.events:,} events", share
        )
        fed = Counter[int]()
        for block in sort_files(self._files):
            for index, part in self._by_input(block):
                self._feed(index, part)
                fed[index] += len(part.events)
            for name, index in self._input_of.items():  # else the others' events would wait in memory for this source
                if fed[index] == sum(file.events for file in self._files if file.source.name == name):
                    self._driver.finish(index)
            self._advance(self._fed / listener.events)

    def _by_input(self, block: Block) -> Iterator[tuple[int, Block]]:
        if len(self._input_of) == 1:
            yield 0, block
            return
        inputs = [self._input_of[file.source.name] for file in self._files]
        for index, pairs in groupby(zip(*block, strict=True), lambda pair: inputs[block.split(pair[1])[0]]):
            yield index, Block(*map(list, zip(*pairs, strict=True)))

    def _feed_as_arrived(self) -> None:
        for index, block in as_they_arrive(self._files):
            if block:
                self._feed(index, block)
            else:
                self._driver.finish(index)
            self._advance(None)

    def _feed(self, index: int, block: Block) -> None:
        start = self._fed
        self._fed += len(block.events)
        refused = self._driver.feed(index, range(start, self._fed), block.events, time.time_ns() // 1000)
        self._refused += len(refused)
        for offset, reason in refused:
            file, line = block.split(block.origins[offset - start])
            self._bad_record(self._files[file].name, line, reason)
        if self._as_arrived or self._first_time is None:
            dead = {offset - start for offset, _ in refused}
            taken = [event[TIME] for n, event in enumerate(block.events) if n not in dead]
            self._first_time = min(taken if self._first_time is None else [*taken, self._first_time], default=None)

    def _advance(self, share: float | None) -> None:
        self._print(self._driver.advance())
        if self._driver.last_time is not None:
            self._summary.progress(f"ran {self._fed:,} events, up to {format_time(self._driver.last_time)}", share)

    def close(self, until: Callable[[int], int], settle: bool = False) -> None:
        """`until` gives the time to stop at, from that of the last event."""
        driver, span = self._driver, None
        if driver.last_time is not None and self._first_time is not None:
            span = self._first_time, max(until(driver.last_time), driver.last_time)
            if until(driver.last_time) < driver.last_time:
                self._summary.note("--until", "that time is before the last event, so time stops at the last event")
        self._print(driver.close(span[1] if span else None, settle))
        for source, unseen in self._listener.unseen.items():
            for miss in unseen.near_misses():
                self._summary.note(f"source {source}", f"{miss.cause}. {miss.remedy}")
        counted = {**driver.counts, "taken": self.taken}
        self._summary.finish(counted, self._listener.skipped, span, driver.pending_timers())

    def _bad_record(self, file: str, line: int, cause: str) -> None:
        self._summary.dead_letter(f"{file}:{line}", cause)

    def _print(self, outputs: Iterable[Emitted | Failure]) -> None:
        lines: list[bytes] = []
        for output in outputs:
            if isinstance(output, Failure):
                self._summary.dead_letter(f"rule {output.rule}, on the event {output.cause}", output.reason)
            elif line := self._line(output.rule, output.event):
                lines.append(with_facts(line, facts(output)) if self._why else line)
                if len(lines) == _PRINTED_AT_ONCE:
                    self._write(lines)
        if lines:
            self._write(lines)

    def _line(self, rule: str | None, event: Event) -> bytes | None:
        try:
            line = envelope(self._application, event)
        except BadValue as error:
            self._summary.dead_letter(f"rule {rule}, its event {event[ID]}", str(error))
            return None
        self._summary.responses[rule or PASSED_ON][event[TYPE]] += 1
        return line

    def _write(self, lines: list[bytes]) -> None:
        self._summary.clear_progress()
        self._output.write(b"\n".join(lines) + b"\n")
        self._output.flush()
        lines.clear()
