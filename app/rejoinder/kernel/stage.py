"""One stage of a task: handles items, their consequences and what falls due, in the one order."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple, SupportsBytes

from rejoinder.kernel.batches import unpack_items
from rejoinder.kernel.order import DAWN, NEVER, Handler, Item, Phase, sort_items

_AT_ONCE = 100  # items that are unpacked together: few enough to stay in the processor's cache
_FOR_EACH_RUN = 8  # more of them where disorder keeps many runs open, since each round looks at every run
_HANDLER = 6  # its place in a step
_SCHEDULED = -1  # the channel of a step that `schedule` made


class _Waiting(NamedTuple):
    earliest: int
    offset: int  # in the inbox
    latest: int
    items: SupportsBytes


class Stage:
    def __init__(self, watermark: int, fail: Callable[[object, Item, Any, Exception], None]) -> None:
        """`fail` gets a handler that raised, with its item and event. The next step is taken all the same."""
        self._fail = fail
        self.watermark = watermark  # all that is older has been handled
        self.channels: dict[int, Handler] = {}
        self.pauses: list[Callable[[], None]] = []  # each is called now and then between two instants
        self._packed: list[_Waiting] = []  # a heap
        self._runs: list[tuple[int, list[Item]]] = []  # inbox offset, and its sorted items that are still waiting
        self._steps: list[Item] = []  # a heap of the current instant's consequences and timers
        self._alarms: list[tuple[int, int, Callable[[int, Any], None], Any]] = []
        self._horizon = DAWN  # an item before this time need not look at either heap
        self._serial = count()

    def queue(self, offset: int, earliest: int, latest: int, items: SupportsBytes) -> None:
        heappush(self._packed, _Waiting(earliest, offset, latest, items))

    def waiting_offsets(self) -> Iterator[int]:
        yield from (batch.offset for batch in self._packed)
        yield from (offset for offset, _ in self._runs)

    def waiting_at(self) -> dict[int, Callable[[], list[Item]]]:
        """By inbox offset: what gives the items of that batch that are not handled yet."""

        def rest_of(packed: SupportsBytes) -> list[Item]:
            return [item for item in unpack_items(bytes(packed)) if item[0] >= self.watermark]

        unopened = {batch.offset: partial(rest_of, batch.items) for batch in self._packed}
        return {**unopened, **{offset: items.copy for offset, items in self._runs}}

    @property
    def next_due(self) -> int:
        """The time of the first item or alarm that waits."""
        firsts = [heap[0][0] for heap in (self._packed, self._alarms) if heap]
        return min([*firsts, *(items[0][0] for _, items in self._runs if items)], default=NEVER)

    def push(self, item: Item) -> None:
        """Adds a consequence of the current step."""
        self._add(item, self.channels[item[4]])

    def schedule(self, key: Item, handle: Callable[[Item, Any], object], subject: object = None) -> None:
        """Adds a step of the current instant, at an order key, which calls `handle(item, subject)`.

        `handle` is a fixed method of an operator, and `subject` is plain data that names a row, never the row itself.
        """
        self._add((*key, _SCHEDULED, subject), handle)

    def _add(self, item: Item, handle: Handler) -> None:
        """A serial follows the order key and the channel, so that the rest of a step need not compare."""
        heappush(self._steps, (*item[:5], next(self._serial), handle, item))
        self._horizon = DAWN

    def alarm(self, time: int, wake: Callable[[int, Any], None], argument: Any) -> None:
        """Calls `wake(time, argument)` after the inputs of that time and before its timers. It may `schedule` steps."""
        heappush(self._alarms, (time, next(self._serial), wake, argument))
        if time < self._horizon:
            self._horizon = time

    def advance(self, limit: int, budget: int) -> int:
        """Handles what is older than `limit`, or stops between two instants after about `budget` steps."""
        spent = 0
        while True:
            at_once = max(_AT_ONCE, _FOR_EACH_RUN * len(self._runs))
            spent += self._advance_a_little(self._unpack(limit, min(budget, at_once)), budget - spent)
            for pause in self.pauses:
                pause()
            if self.watermark >= limit or spent >= budget:
                return spent

    def _advance_a_little(self, limit: int, budget: int) -> int:
        ready: list[Item] = []
        for _, items in self._runs:
            ready += items[bisect_left(items, (self.watermark,)) : bisect_left(items, (limit,))]
        sort_items(ready)
        channels, spent = self.channels, 0
        for item in ready:
            if item[0] >= self._horizon:
                spent, stopped_at = self._catch_up(item, spent, budget)
                if stopped_at is not None:
                    limit = stopped_at
                    break
            try:
                channels[item[4]](item, item[5])
            except Exception as why:
                self._fail(channels[item[4]], item, item[5], why)
        else:
            spent, stopped_at = self._catch_up((limit,), spent, budget)
            limit = limit if stopped_at is None else stopped_at
        self.watermark = limit
        self._runs = [(o, items[bisect_left(items, (limit,)) :]) for o, items in self._runs if items[-1][0] >= limit]
        return spent + bisect_left(ready, (limit,))

    def _unpack(self, limit: int, budget: int) -> int:
        """Opens the oldest batches, about `budget` items of them. Returns the time that they are complete up to."""
        while self._packed and (earliest := self._packed[0].earliest) < limit:
            if budget <= 0 and earliest > self.watermark:
                return earliest
            _, offset, _, packed = heappop(self._packed)
            self._runs.append((offset, unpack_items(bytes(packed))))
            budget -= len(self._runs[-1][1])
        return limit

    def _catch_up(self, item: Item, spent: int, budget: int) -> tuple[int, int | None]:
        """Handles the consequences and timers that come before an item. Also returns the time to stop at, if any."""
        steps, alarms = self._steps, self._alarms
        now = NEVER
        while True:
            following = steps[0] if steps and steps[0] < item else item
            if alarms and (alarms[0][0], Phase.TIMERS) < following:
                if spent >= budget and now < alarms[0][0] and not steps:
                    return spent, now + 1
                self._ring_alarm()
            elif following is item:
                self._horizon = DAWN if steps else alarms[0][0] if alarms else NEVER
                return spent, None
            else:
                heappop(steps)
                now, spent = following[0], spent + 1
                handle, step = following[_HANDLER:]
                try:
                    handle(step, step[5])
                except Exception as why:
                    self._fail(handle, step, None if step[4] == _SCHEDULED else step[5], why)

    def _ring_alarm(self) -> None:
        time, _, wake, argument = heappop(self._alarms)
        try:
            wake(time, argument)
        except Exception as why:
            self._fail(wake, (time, Phase.TIMERS, b"", b""), None, why)
