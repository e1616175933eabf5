"""Carries out the atomic actions of Dura with plain functions."""

import logging
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from inspect import iscoroutinefunction
from threading import Event
from typing import Any, TypeVar

from rejoinder.client.connection import Client
from rejoinder.client.errors import ClientError, client_errors
from rejoinder.client.responses import Response
from rejoinder.model.problems import nearest
from rejoinder.sections.context import ActionTypes

log = logging.getLogger("rejoinder.client")
_LONGEST_REASON = 1000


@dataclass(frozen=True)
class Request:
    """`instance` is the same if a request is delivered again, so it serves to recognise a repeat."""

    action: str
    inputs: dict[str, Any]
    instance: str
    parent: str | None
    time: datetime
    deadline: datetime | None


Perform = TypeVar("Perform", bound=Callable[[Request], Any])


class Actuator:
    """Calls a function for each request. An exception, or a result of False, is a failure; all else is a success.

    Each action has a thread of its own, so a slow one holds up no other. Actuators with the same `group` share the
    requests of each action, and go on where they stopped.
    """

    def __init__(self, client: Client, *, group: str | None = None) -> None:
        self._client, self._group = client, group
        self._functions: dict[str, Callable[[Request], Any]] = {}
        self._stopping = Event()

    def performs(self, action: str) -> Callable[[Perform], Perform]:
        """A decorator. `action` is the name after `ACTION`."""
        known = self._client.compiled.context.atomic_actions
        if action not in known:
            raise ClientError(f"there is no atomic action `{action}`; {nearest(action, known)}".rstrip("; "))

        def register(function: Perform) -> Perform:
            if action in self._functions:
                raise ClientError(f"this actuator has a function for `{action}` already")
            if iscoroutinefunction(function):
                raise ClientError(f"the function for `{action}` must not be `async`; call `asyncio.run` inside it")
            self._functions[action] = function
            return function

        return register

    def run(self, timeout: float | None = None) -> None:
        """Serves until `stop` or Ctrl-C, or until each action has had no request for `timeout` seconds.

        A function that is running is let finish, and its feedback is sent. Raises ClientError.
        """
        if not self._functions:
            raise ClientError("this actuator performs nothing; decorate a function with `performs`")
        try:
            with ThreadPoolExecutor(len(self._functions), "actuator") as threads:
                serving = [threads.submit(self._serve, action, timeout) for action in self._functions]
                try:
                    with suppress(KeyboardInterrupt):
                        wait(serving, return_when=FIRST_EXCEPTION)
                finally:
                    self.stop()
        finally:
            self._stopping.clear()
        for done in serving:
            done.result()

    def stop(self) -> None:
        """Makes `run` return. Any thread or signal handler may call it."""
        self._stopping.set()

    def _serve(self, action: str, timeout: float | None) -> None:
        compiled = self._client.compiled
        types = compiled.context.atomic_actions[action]
        with client_errors():
            group = f"{self._group or compiled.application.name.resolve() + '.actuator'}.{action}"
        requests = self._client.responses(types.request.name, group=group, timeout=timeout, stop=self._stopping)
        with closing(requests):
            for response in requests:
                request = _request(action, response)
                if request.deadline and request.deadline < datetime.now(UTC):
                    log.warning("skipped %s %s: its deadline was %s", action, request.instance, request.deadline)
                else:
                    self._answer(request, types, self._perform(request))

    def _perform(self, request: Request) -> str | None:
        """The reason why it failed, if it did."""
        try:
            return "its actuator returned False" if self._functions[request.action](request) is False else None
        except Exception as error:
            log.exception("%s %s failed", request.action, request.instance)
            return f"{type(error).__name__}: {error}"[:_LONGEST_REASON].encode(errors="replace").decode()

    def _answer(self, request: Request, types: ActionTypes, failure: str | None) -> None:
        if types.feedback:
            data = {"reason": failure, **request.inputs, "ok": failure is None, "instance": request.instance}
            self._client.publish(types.feedback.name, data)


def _request(action: str, response: Response) -> Request:
    inputs = dict(response.data)
    instance, parent, deadline = (inputs.pop(name) for name in ("instance", "parent", "deadline"))
    return Request(action, inputs, instance, parent, response.time, deadline and datetime.fromisoformat(deadline))
