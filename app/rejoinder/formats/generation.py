"""What the generated readers share. Users' names and values enter their code only as constants."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, TypeAlias

from rejoinder.expressions.code import Unit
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
LATEST_MILLISECONDS = times.LATEST // 1000 - 1
_DAYS = range(times.EARLIEST // times.DAY, times.LATEST // times.DAY)


class NoFastPath(Exception):
    """Leaves a source, a type or one record to the general path."""


def refuse(*_: Any) -> Event:
    raise NoFastPath


def reads_outside_the_value(source: Source) -> bool:
    return bool(source.table) or any(map(is_outside, source.paths()))


def needs_general_path(source: Source) -> bool:
    """For a fast path that does not ask `time_reader` how to read an attribute."""
    return reads_outside_the_value(source) or bool(source.rules)


def read_stamped(
    readers: Mapping[bytes, FastReader],
    cut: int,
    messages: Sequence[Message],
    values: Sequence[bytes],
    prefix: str,
    offsets: Sequence[int],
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


def begin_reader(parameters: str) -> Unit:
    unit = Unit()
    unit.use(NoFastPath)
    unit.define("read", parameters)
    return unit


def finish_reader(unit: Unit) -> Callable[..., Any]:
    read: Callable[..., Any] = unit.finish("read").bind()
    return read


def emit_return(unit: Unit, source: Source, kind: EventType, attributes: dict[str, str], given_id: str = "") -> None:
    """`time` holds what the source's `time` names, else the envelope's or the one to fall back on."""
    if kind.time and not source.time:
        held = kind.attributes[kind.time].type
        variable = attributes[kind.time]
        if held.kind == "timestamp" and not held.optional:
            unit.line(f"if not {times.EARLIEST} <= (time := {variable}) < {times.LATEST}: raise NoFastPath")
        else:
            unit.line(f"time = {unit.constant(partial(time_of_attribute, held))}({variable}, None)")
    elif not source.time:
        unit.line("if time is None: raise NoFastPath")
    identity = "f'{prefix}{offset}'"
    if given_id:
        identity = f"{given_id} or {identity}"
    if kind.id:
        identity = f"({identity}) if {attributes[kind.id]} is None else f'{{{attributes[kind.id]}}}'"
    parts = [unit.constant(kind.name), "time", identity, *(attributes[name] for name in kind.attributes)]
    unit.line(f"return ({', '.join(parts)})")


def emit_full_time(unit: Unit, target: str, text: str, of_event: bool = True) -> None:
    """Reads a time that has a zone. Adding up the parts is quicker than dividing the timedelta."""
    days = _DAYS if of_event else range(_DAYS.start - 1, _DAYS.stop + 1)
    unit.line(
        f"span = {unit.constant(datetime.fromisoformat)}({text}) - {unit.constant(times.EPOCH)}",
        f"if not {days.start} <= (days := span.days) < {days.stop}: raise NoFastPath",
        f"{target} = (days * 86400 + span.seconds) * {times.SECOND} + span.microseconds",
    )


def time_function(rule: TimeRule) -> Callable[[Any], int]:
    """`read_time` for one rule, with the usual spellings tried first."""
    unit = begin_reader("value")
    if rule.unit and not rule.format:
        scale = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}[rule.unit]
        unit.line(
            "if type(value) is str and len(value) < 20 and value.isascii() and value.isdigit(): value = int(value)"
        )
        unit.line(
            f"if type(value) is int and {times.EARLIEST} <= (time := value {scale}) < {times.LATEST}: return time"
        )
    elif not rule.format:
        with unit.block("if type(value) is str and value[4:5] == '-' and (value[-1] == 'Z' or '+' in value)"):
            with unit.block("try"):
                emit_full_time(unit, "time", "value")
                unit.line("return time")
            unit.line("except Exception: pass")
    unit.line(f"return {unit.constant(partial(read_time, rule))}(value, None)")
    return finish_reader(unit)
