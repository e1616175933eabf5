"""One stage of a task: handles items, their consequences and what falls due, in the one order."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from rejoinder.kernel.batches import unpack_items
from rejoinder.kernel.order import Item
from rejoinder.kernel.packing import unpack
from rejoinder.native import Steps

_BETWEEN_PAUSES = 64  # steps: few enough that the rows they made are still in the processor's cache


class WaitingBatch(NamedTuple):
    offset: int  # in the inbox
    items: list[Item]  # those that are not handled yet


class Stage(Steps):
    """`fail` gets a handler that raised, with its item and event. The next step is taken all the same."""

    def __new__(cls, watermark: int, fail: Callable[[object, Item, Any, Exception], None]) -> Self:
        return super().__new__(cls, watermark, fail, unpack, _BETWEEN_PAUSES)

    def waiting_from(self, first_offset: int) -> Iterator[WaitingBatch]:
        """In the order of the inbox."""
        for offset, packed in sorted(self.waiting(), key=lambda batch: batch[0]):
            if offset >= first_offset:
                yield WaitingBatch(offset, [item for item in unpack_items(bytes(packed)) if item[0] >= self.watermark])
