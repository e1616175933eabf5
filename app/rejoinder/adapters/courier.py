"""Gets the responses of one sink to where they go, trying again for as long as the sink says."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rejoinder.adapters.sending import NO_WHY, Failed, Refused, Sender, Why, folder_of
from rejoinder.formats import json_values
from rejoinder.formats.responses import types_of
from rejoinder.model import times, values
from rejoinder.model.application import Application
from rejoinder.model.channels import Sink
from rejoinder.model.deliveries import Delivery, Mail, Webhook
from rejoinder.model.types import TIMESTAMP, Event, EventType
from rejoinder.model.values import BadValue

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30  # seconds between attempts
LONGEST_RETRY_AFTER = 3600


class Undelivered(NamedTuple):
    reason: str
    attempts: int


def new_sender(name: str, delivery: Delivery, application: Application) -> Sender:
    """Raises Mistake."""
    from rejoinder.adapters.command import CommandSender
    from rejoinder.adapters.mail import MailSender
    from rejoinder.adapters.webhook import WebhookSender

    target = delivery.target
    timeout = delivery.timeout / times.SECOND
    if isinstance(target, Webhook):
        return WebhookSender(target, timeout, application)
    if isinstance(target, Mail):
        return MailSender(name, target, timeout, folder_of(application))
    return CommandSender(target, timeout, folder_of(application))


def read_envelope(kinds: dict[str, EventType], data: bytes) -> Event:
    """An event that this application wrote for a sink. Raises BadValue."""
    match json_values.parse(data):
        case {"type": str(name), "time": str(written), "id": str(identity), "data": dict(given)} if name in kinds:
            return (name, values.read(TIMESTAMP, written), identity, *values.read_attributes(kinds[name], given))
    raise BadValue("the record is not an envelope of a type that the sink takes")


class Courier:
    """Several deliveries may be under way at once. They share what is known of the other side's health."""

    def __init__(
        self,
        sink: Sink,
        application: Application,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        assert sink.delivery
        self.delivery = sink.delivery
        self._clock = clock
        self._sleep = sleep
        self._sender = new_sender(sink.name, sink.delivery, application)
        self._kinds = {kind.name: kind for kind in types_of(sink, application)}
        self._failing_since: float | None = None
        self._not_before = 0.0

    async def deliver(
        self, envelope: bytes, written: float, failed: Callable[[str], None], why: Why = NO_WHY
    ) -> Undelivered | None:
        """`written` is when the response was made, and `failed` hears of each attempt that will be repeated.

        `retry` counts from then, or from when the other side began to fail if that is later. So a backlog gets its
        full time once, and not once for each response in it.
        """
        attempts = 0
        since = None
        while True:
            while (wait := self._not_before - self._clock()) > 0:
                await self._sleep(wait)
            attempts += 1
            try:
                await self._sender.send(read_envelope(self._kinds, envelope), envelope, why)
            except (Refused, BadValue) as error:
                return Undelivered(str(error), attempts)
            except Failed as error:
                now = self._clock()
                self._not_before = max(self._not_before, now + min(error.wait, LONGEST_RETRY_AFTER))
                self._failing_since = self._failing_since or now
                since = since or max(self._failing_since, min(written, now))
                if (left := since + self.delivery.retry / times.SECOND - now) <= 0:
                    return Undelivered(str(error), attempts)
                failed(str(error))
                pause = min(FIRST_PAUSE * 2 ** min(attempts - 1, 10), LONGEST_PAUSE) * random.uniform(0.75, 1)
                await self._sleep(min(pause, left))
            except Exception as error:  # or one response that a library chokes on would stop the sink for good
                return Undelivered(f"the request could not be made ({type(error).__name__})", attempts)
            else:
                self._failing_since = None
                return None

    async def close(self) -> None:
        await self._sender.close()
