"""An event that concerns no rule of a correlation set only keeps its session alive, so few such events need to travel.

Of a key's events that lie within `expire` of each other, the first and the last do the work of all. They are sent as
*keep-alives*: items that hold a key in place of an event, and come before the inputs of their instant.
"""

from typing import Any

from rejoinder.kernel.order import Item, Phase
from rejoinder.kernel.packing import partition_of


class KeepAlives:
    """For one set in one sender. Generated code moves a span's latest time on itself, and calls `note` for the rest."""

    def __init__(self, outboxes: list[list[Item]], channel: int, expire: int) -> None:
        self._outboxes, self._channel, self._expire = outboxes, channel, expire
        self.spans: dict[Any, list[Any]] = {}  # by key: the latest time, the limit for that, the time sent, the outbox

    def note(self, key: Any, time: int) -> None:
        span = self.spans.get(key)
        if span is None:
            outbox = self._outboxes[partition_of(key, len(self._outboxes))]
            self.spans[key] = [time, time + self._expire, time, outbox]
        else:
            latest, limit, sent, outbox = span
            if sent <= time <= latest:
                return
            if time > limit:
                if latest > sent:
                    outbox.append((latest, Phase.KEEP_ALIVES, 0, b"", self._channel, key))
                span[:3] = time, time + self._expire, time
        outbox.append((time, Phase.KEEP_ALIVES, 0, b"", self._channel, key))

    def flush(self) -> None:
        """Must come before the sender's watermark moves."""
        for key, (latest, _, sent, outbox) in self.spans.items():
            if latest > sent:
                outbox.append((latest, Phase.KEEP_ALIVES, 0, b"", self._channel, key))
        self.spans.clear()
