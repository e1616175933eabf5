"""The records of a file."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from rejoinder.compiler.build import Compiled
from rejoinder.formats.files.blocks import FileInput, Listener
from rejoinder.formats.files.reading import file_inputs, format_of_file, read_file
from rejoinder.formats.format import Format
from rejoinder.formats.limits import MOST_BYTES
from rejoinder.formats.mapping import Record
from rejoinder.formats.samples import SAMPLER, Sample
from rejoinder.model.types import Event
from rejoinder.model.values import BadValue
from rejoinder.scaffold.fitting import Refusal

T = TypeVar("T")


@dataclass
class _SampledFile(FileInput):
    """Each record gives a sample in place of an event."""

    form: Format | None = None
    samples: list[Sample] = field(default_factory=list)

    def outcome(self, fill: Callable[[Record, T], object], data: T, number: int) -> Event | None:
        assert self.form
        with suppress(BadValue):
            if not isinstance(data, bytes) or len(data) <= MOST_BYTES:
                fill(record := Record(""), data)
                self.samples += filter(None, [self.form.sample(record, data)])
        return "Sample", 0, ""


class FileRecords:
    have_timestamps = False

    def __init__(self, path: str, encoding: str | None) -> None:
        """Raises Mistake."""
        self._path, self._encoding = path, encoding
        [file] = file_inputs([(path, SAMPLER)], Listener(encoding=encoding))
        self.format = format_of_file(file)

    def samples(self) -> Iterator[Sample]:
        file = _SampledFile(self._path, 0, SAMPLER, "", Listener(encoding=self._encoding), form=self.format)
        for _ in read_file(file):
            yield from file.samples
            file.samples.clear()

    def read(self, compiled: Compiled) -> Iterator[Event | Refusal]:
        refused: list[Refusal] = []
        listener = Listener(lambda name, line, cause: refused.append(Refusal(f"{name}:{line}", cause)))
        listener.encoding = self._encoding
        [source] = compiled.program.sources.values()
        [file] = file_inputs([(self._path, source)], listener)
        for block, _ in read_file(file):
            yield from (*refused, *block.events)
            refused.clear()
        yield from refused
