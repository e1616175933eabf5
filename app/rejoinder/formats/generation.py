"""What the generated readers share. Users' names and values enter their code only as constants."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any, TypeAlias

from rejoinder.formats.event_time import read_time, time_of_attribute
from rejoinder.formats.mapping import is_outside
from rejoinder.formats.messages import Message
from rejoinder.model import times
from rejoinder.model.channels import Source, TimeRule
from rejoinder.model.types import Event, EventType

# Takes the data, the time to fall back on, and two parts of the id to fall back on. It gives what the general path
# would (SKIPPED for its None), or raises any exception to leave the record to that path.
FastReader: TypeAlias = Callable[[Any, int | None, str, int | str], Event]
SKIPPED: Event = ()
LATEST_MILLISECONDS = times.LATEST // 1000
_DAYS = range(times.EARLIEST // times.DAY, times.LATEST // times.DAY)


class NoFastPath(Exception):
    """Leaves a source, a type or one record to the general path."""


def refuse(*_: Any) -> Event:
    raise NoFastPath


def needs_general_path(source: Source) -> bool:
    return bool(source.table) or any(map(is_outside, source.paths()))


def read_stamped(
    readers: Mapping[bytes, FastReader],
    cut: int,
    messages: Sequence[Message],
    values: list[bytes],
    prefix: str,
    offsets: list[int],
) -> list[Event | None]:
    """Reads a batch with Kafka's timestamps to fall back on. A value's first `cut` bytes choose its reader."""
    events: list[Event | None] = []
    append = events.append
    for message, value, offset in zip(messages, values, offsets, strict=True):
        stamp = message.timestamp()[1]
        try:
            time = stamp * 1000 if 0 <= stamp <= LATEST_MILLISECONDS else None
            append(readers[value[:cut]](value, time, prefix, offset))
        except Exception:
            append(None)
    return events


class Code:
    """One function's source, and the names that it can see."""

    def __init__(self, parameters: str, names: dict[str, Any] | None = None) -> None:
        self.names = {"NoFastPath": NoFastPath} if names is None else names
        self._lines = [f"def function({parameters}):"]
        self._depth = 1
        self._variables = 0

    def constant(self, value: Any) -> str:
        name = f"c{len(self.names)}"
        self.names[name] = value
        return name

    def variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    def add(self, *lines: str) -> None:
        self._lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(head)
        self._depth += 1
        yield
        self._depth -= 1

    def build(self) -> Any:
        exec(compile("\n".join(self._lines), "<generated reader>", "exec"), self.names)
        return self.names.pop("function")

    def return_event(self, source: Source, kind: EventType, attributes: dict[str, str], given_id: str = "") -> None:
        """`time` holds what the source's `time` names, else the envelope's or the one to fall back on."""
        if kind.time and not source.time:
            held = kind.attributes[kind.time].type
            variable = attributes[kind.time]
            is_plain = held.kind == "timestamp" and not held.optional
            self.add(f"time = {'' if is_plain else self.constant(partial(time_of_attribute, held))}({variable})")
        elif not source.time:
            self.add("if time is None: raise NoFastPath")
        identity = "f'{prefix}{offset}'"
        if given_id:
            identity = f"{given_id} or {identity}"
        if kind.id:
            identity = f"({identity}) if {attributes[kind.id]} is None else f'{{{attributes[kind.id]}}}'"
        parts = [self.constant(kind.name), "time", identity, *(attributes[name] for name in kind.attributes)]
        self.add(f"return ({', '.join(parts)})")


def emit_full_time(code: Code, target: str, text: str) -> None:
    """Reads a time that has a zone. Adding up the parts is quicker than dividing the timedelta."""
    code.add(
        f"span = {code.constant(datetime.fromisoformat)}({text}) - {code.constant(times.EPOCH)}",
        f"if not {_DAYS.start} <= (days := span.days) < {_DAYS.stop}: raise NoFastPath",
        f"{target} = (days * 86400 + span.seconds) * {times.SECOND} + span.microseconds",
    )


def time_function(rule: TimeRule) -> Callable[[Any], int]:
    """`read_time` for one rule, with the usual spellings tried first."""
    code = Code("value")
    if rule.unit and not rule.format:
        scale = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}[rule.unit]
        code.add(
            "if type(value) is str and len(value) < 20 and value.isascii() and value.isdigit(): value = int(value)"
        )
        code.add(
            f"if type(value) is int and {times.EARLIEST} <= (time := value {scale}) <= {times.LATEST}: return time"
        )
    elif not rule.format:
        with code.block("if type(value) is str and value[4:5] == '-' and (value[-1] == 'Z' or '+' in value):"):
            with code.block("try:"):
                emit_full_time(code, "time", "value")
                code.add("return time")
            code.add("except Exception: pass")
    code.add(f"return {code.constant(partial(read_time, rule))}(value)")
    function: Callable[[Any], int] = code.build()
    return function
