"""What the rest of Rejoinder may ask of a format. A format subclasses `Format`, and `catalogue.py` lists it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from rejoinder.formats.fast import FastReader, refuse
from rejoinder.formats.fields import Field
from rejoinder.formats.files.blocks import Block, FileInput
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.json_schema import Json
from rejoinder.formats.mapping import Record
from rejoinder.formats.messages import Message
from rejoinder.formats.registry import Entry
from rejoinder.formats.samples import Sample
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.settings import Setting
from rejoinder.model.types import Event, EventType, Type

Use: TypeAlias = Literal["source", "sink", "webhook", "followed file"]
Encoder: TypeAlias = Callable[[Event], bytes]
KeyReader: TypeAlias = Callable[[bytes, Mapping[str, bytes]], Field | None]  # takes the key and the record's headers
ValuesByPath: TypeAlias = dict[str, tuple[Type, Any]]  # an event's values, by the path at which a source looks for each
Publisher: TypeAlias = Callable[[Event, ValuesByPath], bytes]
Fit = IntEnum("Fit", "NONE POSSIBLE PLAUSIBLE LIKELY VERY_LIKELY CERTAIN")  # of a file to a format


class Content(NamedTuple):
    """The records of one type on a topic, as far as they are the same in every format."""

    name: str
    kind: EventType
    application: Application
    paths: dict[str, str]  # by attribute
    body: Callable[[], Json]  # the JSON Schema of the attributes at those paths
    labels: Sequence[str] = ()  # that name the type, where a source reads envelopes


class Reader(Protocol):
    """Reads the values of one source's records. Only `fill` is needed: the others are quicker, and must agree."""

    def fill(self, record: Record, data: bytes) -> None:
        """Gives the record its body, and its envelope if the value holds one. Raises BadValue or Unavailable."""

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        """The reader to try for this record. Any exception leaves the record to `fill`."""
        return refuse

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> Sequence[Event | None]:
        """For records whose headers mean nothing. Each one that it refuses is None."""
        return [None] * len(values)


class Format(Protocol):
    """A source needs `reader`, a sink also `write` or `encoder`, and files `read_file` and `fit` or `claims`."""

    name: str  # as `format:` has it
    title: str  # as a sentence has it
    content_type: str
    uses: tuple[Use, ...] = ()  # where an application may name it
    may_round: bool = False  # a number or a time may be read back as a near one
    reads_back_all: bool = False  # what is published for a source without paths need not be read back as a check
    takes_envelopes: bool = False  # in JSON, on the topic of a source that names no type
    writes_envelopes: bool = False  # in JSON, so that no header has to carry the type, time and id
    magic: bytes = b""  # begins its files, if those are not text

    def reader(self, source: Source, application: Application) -> Reader:
        """It may read the environment, and raise Mistake."""
        raise TypeError(f"no source reads {self.title}")

    def key_reader(self, source: Source, application: Application) -> KeyReader:
        """Any source's keys may be in any format. For another's, the reader gives None or raises BadValue."""
        return lambda data, headers: None

    def fault_of_path(self, path: str) -> str | None:
        """Why a source's `fields`, `time` or `type_from` cannot name this, as a whole message."""
        return None

    def guess_type(self, kinds: Sequence[EventType], data: bytes) -> EventType | None:
        """For a sink's record that has lost its headers. Raises BadValue."""
        return None

    def posted_as(self, content_type: str) -> Format:
        """The format of a POST to a source of this format."""
        return self

    def split(self, body: bytes) -> list[bytes]:
        """The records in the body of a POST."""
        return [body]

    def claims(self, file: FileInput, head: bytes) -> bool:
        """Whether a file that begins so is one of its own, and not text."""
        return bool(self.magic) and head.startswith(self.magic)

    def fit(self, head: bytes, suffixes: set[str]) -> Fit:
        """How well a text's first bytes, after any white space, and its name fit. The best format reads it."""
        return Fit.NONE

    def read_file(self, file: FileInput, opened: OpenFile) -> Iterator[Block]:
        """A bad record spoils only itself. Raises Broken or Mistake if nothing more can be read."""
        raise TypeError(f"no file holds {self.title}")

    def sample(self, record: Record, data: Any) -> Sample | None:
        """For `init`, of a record that `SAMPLER` has read from that data. None if it tells nothing. Raises BadValue."""
        return None

    def write(self, application: Application, event: Event) -> bytes:
        """A value that stands alone. Raises BadValue for an event that the format cannot hold."""
        raise TypeError(f"{self.title} cannot be written alone")

    def encoder(self, topic: Setting, kinds: list[EventType], application: Application) -> Encoder:
        """Writes for a topic that may hold `kinds`. The encoder raises BadValue, or Unavailable for a registry."""
        return partial(self.write, application)

    def publisher(self, source: Source, application: Application) -> Publisher:
        """Writes for a source's topic. The publisher raises ValueError for a path that it cannot build."""
        encode = self.encoder(source.topic, source.event_types(), application)
        return lambda event, parts: encode(event)

    def registry_entry(self, kind: EventType, application: Application) -> Entry | None:
        """The schema that the Schema Registry should hold for the type, if any."""
        return None

    def fault_of_change(self, old: EventType, new: EventType) -> str | None:
        """Why a topic's records of the type would be misread after a deploy, where no registry would notice."""
        return None

    def describe(self, content: Content) -> list[Json]:
        """AsyncAPI's message for each form that the records may take, without its headers."""
        return [{"contentType": self.content_type}]
