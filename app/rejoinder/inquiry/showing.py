"""Events, updates and keys as plain data."""

from collections.abc import Iterator, Sequence
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.model import times, values
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE, Event


def show_time(time: int | None) -> str | None:
    return None if time is None else times.format_time(max(times.EARLIEST, min(time, times.LATEST)))


def show_horizon(horizon: int) -> str | None:
    """None where there is no service, or it has yet to take its first step."""
    return show_time(horizon) if DAWN // 2 < horizon < NEVER else None


def show_event(compiled: Compiled, event: Event) -> dict[str, Any]:
    """An envelope. An update has its object as its type, and its key and operation as its data.

    What `do` makes for an action of Dura is a request of that action.
    """
    name, _, internal = event[TYPE].partition("$")
    if kind := compiled.context.objects.get(name) if internal else None:
        data = show_key(kind, event[FIRST_ATTRIBUTE:])
        if internal == "update":
            operation, argument = event[-3:-1]
            wanted = kind.operations.get(operation)
            by_name = (
                {n: values.write(kind.attributes[n].type, v) for n, v in argument.items()}
                if not wanted and argument
                else True
            )
            data[operation] = values.write(wanted, argument) if wanted else by_name
        name = f"update of {name}"
    else:
        data = values.attributes_writer(compiled.application.types[event[TYPE]])(event)
        name = f"request of {name.removeprefix('do ')}" if name.startswith("do ") else name
    return {"type": name, "time": show_time(event[TIME]), "id": str(event[ID]), "data": data}


def show_key(kind: BusinessObject, parts: Sequence[Any]) -> dict[str, Any]:
    return {name: values.write(of, part) for (name, of), part in zip(kind.key.items(), parts, strict=False)}


def show_values(kind: BusinessObject, found: Sequence[Any] | None) -> dict[str, Any] | None:
    if found is None:
        return None
    return {a.name: values.write(a.type, value) for a, value in zip(kind.attributes.values(), found, strict=False)}


def texts_in(plain: Any) -> Iterator[str]:
    """Each value in plain data, as a person would type it."""
    if isinstance(plain, dict | list):
        for part in plain.values() if isinstance(plain, dict) else plain:
            yield from texts_in(part)
    elif isinstance(plain, bool):
        yield str(plain).lower()
    elif isinstance(plain, float):
        yield str(plain).removesuffix(".0")
    elif plain is not None:
        yield str(plain)
