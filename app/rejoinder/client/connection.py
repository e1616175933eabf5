"""The client itself."""

from collections.abc import Callable, Generator, Mapping
from datetime import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event, Lock
from typing import Any, Self

from confluent_kafka import KafkaException

from rejoinder.client import methods, responses
from rejoinder.client.errors import ClientError, client_errors
from rejoinder.client.events import make_event
from rejoinder.client.responses import Response
from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import Probe
from rejoinder.cluster.publisher import Publisher
from rejoinder.cluster.settings import read_settings
from rejoinder.cluster.tail import Read, Tail
from rejoinder.cluster.topics import Topics
from rejoinder.compiler.build import compile_folder
from rejoinder.formats.responses import reader, types_of
from rejoinder.model import values
from rejoinder.model.channels import Source
from rejoinder.model.problems import nearest
from rejoinder.model.types import ID, TIMESTAMP, EventType
from rejoinder.model.values import BadValue


class Client:
    """Talks to the service that runs the application in the folder `app`. Threads may share one client.

    It connects as the command line does, by the `REJOINDER_*` variables, and not before it has to.
    """

    def __init__(
        self, app: str | PathLike[str], *, brokers: str | None = None, params: str | PathLike[str] | None = None
    ) -> None:
        with client_errors():
            self.compiled = compile_folder(Path(app), Path(params) if params else None)
            self._settings, self._topics = read_settings(brokers), Topics(self.compiled)
        self._publisher: Publisher | None = None
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(
        self,
        type: str,
        data: Mapping[str, Any] | None = None,
        *,
        time: datetime | str | None = None,
        id: str | None = None,
        source: str | None = None,
        wait: bool = True,
    ) -> str:
        """Sends one event in its source's own form, and returns its id. The time is now unless given.

        It returns once Kafka has the event. With `wait=False` it returns at once, and `flush` does the waiting.
        """
        with client_errors(), self._lock:
            kind = self._type(type)
            target = self._source(kind, source)
            event = make_event(target, kind, data or {}, wall() if time is None else values.read(TIMESTAMP, time), id)
            self._publisher = self._publisher or Publisher(self._settings, self.compiled)
            try:
                self._publisher.send(target, event)
            except (CannotRun, KafkaException):
                self._publisher = None
                raise
            if wait:
                self._flush()
        return str(event[ID])

    def method_events(
        self, method: str | None = None, *, source: str | None = None, wait: bool = True
    ) -> Callable[[methods.F], methods.F]:
        """A decorator that publishes the events which CEDL files declare `before` and `after` a call of `method`.

        That is the function's own name unless given. A call that raises has no `after` events.
        """
        if callable(method):
            raise ClientError("this decorator needs its brackets: @client.method_events()")
        publish = partial(self.publish, source=source, wait=wait)
        return lambda function: methods.around(function, method, self.compiled.application, publish)

    def flush(self) -> None:
        """Returns once Kafka has every event. After an error, those since the last flush may or may not be there."""
        with client_errors(), self._lock:
            self._flush()

    def _flush(self) -> None:
        publisher, self._publisher = self._publisher, None  # one that has failed is not used again
        if publisher:
            publisher.flush()
        self._publisher = publisher

    def close(self) -> None:
        self.flush()
        self._publisher = None

    def responses(
        self,
        *types: str,
        new: bool = False,
        group: str | None = None,
        timeout: float | None = None,
        stop: Event | None = None,
    ) -> Generator[Response, None, None]:
        """The committed responses on the sinks' topics: all, or those of these types and their subtypes.

        It begins with the oldest, or if `new` with the next, and ends when none has come for `timeout` seconds.
        Readers with the same `group` share the responses and go on where they stopped; a response counts as
        handled when the next is asked for, so one may come twice and none is lost. Setting `stop` ends it too.
        """
        application, wanted = self.compiled.application, set[str]()
        with client_errors():
            for name in types:
                wanted |= {kind.name for kind in application.types.family(self._type(name))}
            readers: dict[str, list[Read]] = {}
            for name, topic in self._topics.sinks.items():
                sink = self.compiled.program.sinks[name]
                if not types or any(kind.name in wanted for kind in types_of(sink, application)):
                    readers.setdefault(topic, []).append(reader(sink, application))
            if not readers:
                raise ClientError(f"no sink writes {' or '.join(types) or 'anything'} to a topic")
            if group is None:
                batches = Tail(self._settings, self._topics.group("client"), readers, new).follow()
            else:
                Probe(self._settings, group).reach(next(iter(readers)))
                batches = responses.in_group(self._settings, group, readers, new)
        return responses.parse(batches, frozenset(wanted) if types else None, timeout, stop)

    def _type(self, name: str) -> EventType:
        types = self.compiled.application.types
        if not (kind := types.get(name)):
            raise BadValue(f"there is no event type `{name}`; {nearest(name, (kind.name for kind in types))}")
        return kind

    def _source(self, kind: EventType, name: str | None) -> Source:
        sources = self.compiled.program.sources
        if name is not None and name not in sources:
            raise BadValue(f"there is no source `{name}`; {nearest(name, sources)}")
        if not (source := self.compiled.source_of(kind.name) if name is None else sources[name]):
            raise BadValue(f"no source takes {kind.name}")
        if kind not in source.event_types():
            raise BadValue(f"the source `{source.name}` does not take {kind.name}")
        return source
