"""Publishes the method events that a CEDL file declares, around the calls of a Python function."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

from rejoinder.client.errors import ClientError, client_errors
from rejoinder.model import values
from rejoinder.model.application import Application
from rejoinder.model.problems import Problems, nearest
from rejoinder.model.types import EventType
from rejoinder.notations.cedl.parser.declarations import Primitive
from rejoinder.notations.cedl.parser.parser import parse

F = TypeVar("F", bound=Callable[..., Any])
Publish: TypeAlias = Callable[[str, dict[str, Any]], object]
_Events: TypeAlias = list[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class _MethodEvent:
    type: EventType
    moment: str
    arguments: dict[str, str]  # by attribute: the function's parameter


def around(function: F, method: str | None, application: Application, publish: Publish) -> F:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ClientError(f"{function.__name__} is a generator, so its work is not done when its call returns")
    signature = inspect.signature(function)
    events = [
        _MethodEvent(application.types[primitive.name.text], primitive.moment, _arguments(primitive, function))
        for primitive in _declared(method or function.__name__, application)
    ]

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[_Events, _Events]:
        """Checks the events of both moments now, so that a call is never made whose event cannot be."""
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        prepared: dict[str, _Events] = {"before": [], "after": []}
        for event in events:
            data = {attribute: bound.arguments[name] for attribute, name in event.arguments.items()}
            with client_errors():
                values.read_attributes(event.type, data)
            prepared[event.moment].append((event.type.name, data))
        return prepared["before"], prepared["after"]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        before, after = prepare(args, kwargs)
        for event in before:
            publish(*event)
        result = function(*args, **kwargs)
        for event in after:
            publish(*event)
        return result

    @wraps(function)
    async def call_and_await(*args: Any, **kwargs: Any) -> Any:
        before, after = prepare(args, kwargs)
        for event in before:
            await asyncio.to_thread(publish, *event)
        result = await function(*args, **kwargs)
        for event in after:
            await asyncio.to_thread(publish, *event)
        return result

    return cast(F, call_and_await if inspect.iscoroutinefunction(function) else call)


def _folded(name: str) -> str:
    """Makes `checkOut` and `check_out` the same."""
    return name.replace("_", "").casefold()


def _declared(method: str, application: Application) -> list[Primitive]:
    files = ((path, text) for path, text in application.texts.items() if path.lower().endswith(".cedl"))
    primitives = [primitive for path, text in files for primitive in parse(path, text, Problems()).primitives]
    if found := [p for p in primitives if f".{_folded(p.method)}".endswith(f".{_folded(method)}")]:
        if len(methods := sorted({primitive.method for primitive in found})) > 1 and "." in "".join(methods):
            raise ClientError(f"`{method}` names more than one method; give one of {', '.join(methods)}")
        return found
    hint = nearest(method, (primitive.method for primitive in primitives))
    raise ClientError(f"no event is declared for the method `{method}`; {hint}".rstrip("; "))


def _arguments(primitive: Primitive, function: Callable[..., Any]) -> dict[str, str]:
    names = list(inspect.signature(function).parameters)
    folded = {_folded(name): name for name in names}
    arguments = {}
    for attribute, _ in primitive.attributes:
        if _folded(attribute) not in folded:
            message = f"{primitive.name.text} takes `{attribute}`, and {function.__name__} has no such parameter"
            raise ClientError(f"{message}; {nearest(attribute, names)}".rstrip("; "))
        arguments[attribute] = attribute if attribute in names else folded[_folded(attribute)]
    return arguments
