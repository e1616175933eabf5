"""What a task gives to those that take its place in a rescale: its rows, and the items that wait for their time.

Sense has stopped by then, and every stage has come as far as sense did. So all tasks' rows are as of one instant.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rejoinder.kernel.batches import batches_of, new_outboxes, take_pieces
from rejoinder.kernel.dealing import Dealing
from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.parcels import Parcel
from rejoinder.kernel.saved_rows import SavedRows
from rejoinder.kernel.task import Mail, Task, WaitingItems

_TABLE = "handover"
_ROW = pack((_TABLE, None))  # the inbox offset before which the items that wait have been sent on, and at last _DONE
_DONE = pack("done")
_MOST_ITEMS = 10_000  # that are routed anew at once


class Bequest(NamedTuple):
    """A record for the changelog of a new task."""

    partition: int
    row: bytes
    value: bytes


@dataclass
class Portion:
    """One transaction. Its mail goes to the new tasks' inbox, and its changes to the old task's changelog."""

    bequests: list[Bequest] = field(default_factory=list)
    mail: list[Mail] = field(default_factory=list)
    changes: Changes = field(default_factory=list)


def is_handed_over(rows: dict[bytes, bytes] | SavedRows) -> bool:
    """Such a task must never run again."""
    return rows.get(_ROW) == _DONE


def is_done(portion: Portion) -> bool:
    return (_ROW, _DONE) in portion.changes


def hand_over(task: Task, children: int, most_bytes: int) -> Iterator[Portion]:
    """For a task that `is_drained`, right after a checkpoint. It can take no other one afterwards.

    After a crash, the restored task begins again. Parcels that come twice do no harm, and no item is sent twice.
    """
    assert task.is_drained and not task.has_output
    saved = task.store.unclaimed(_TABLE).get(None)
    yield from _mail(task, children, unpack(saved) if saved else 0, most_bytes)
    dealing = Dealing(task.partition, task.partitions, children, task.store.logs, task.store.serial)
    portion, size = Portion(), 0
    for bequest in _in_parcels(task, dealing):
        portion.bequests.append(bequest)
        size += len(bequest.value)
        if size >= most_bytes:
            yield portion
            portion, size = Portion(), 0
    for child in range(children):
        progress = task.progress_for(child, children)
        progress.shape, progress.version, progress.serial = task.program.shape, task.program.version, dealing.serial
        portion.bequests += [Bequest(child, *row) for row in task.store.last_will(task.partition, progress)]
    portion.changes.append((_ROW, _DONE))
    yield portion


def _in_parcels(task: Task, dealing: Dealing) -> Iterator[Bequest]:
    parcels = [Parcel(task.partition) for _ in range(dealing.children)]
    for child, row, value in task.store.deal(dealing):
        if full := parcels[child].add(row, value):
            yield Bequest(child, *full)
    for child, parcel in enumerate(parcels):
        if last := parcel.close():
            yield Bequest(child, *last)


def _mail(task: Task, children: int, first: int, most_bytes: int) -> Iterator[Portion]:
    portion, size = Portion(), 0
    for heap in _in_heaps(task.waiting_items(first)):
        mail = list(_routed_anew(task, children, heap))
        portion.mail += mail
        portion.changes = [(_ROW, pack(heap[-1].offset + 1))]
        size += sum(len(each.record) for each in mail)
        if size >= most_bytes:
            yield portion
            portion, size = Portion(), 0
    if portion.mail:
        yield portion


def _in_heaps(waiting: Iterable[WaitingItems]) -> Iterator[list[WaitingItems]]:
    heap: list[WaitingItems] = []
    count = 0
    for each in waiting:
        heap.append(each)
        count += len(each.items)
        if count >= _MOST_ITEMS:
            yield heap
            heap, count = [], 0
    if heap:
        yield heap


def _routed_anew(task: Task, children: int, heap: list[WaitingItems]) -> Iterator[Mail]:
    program = task.program
    route = program.rerouter(task.partition, task.partitions, children)
    boxes = {stage: new_outboxes(children) for stage in sorted({waiting.stage for waiting in heap})}
    for waiting in heap:
        for item in waiting.items:
            for child, routed in route(item):
                boxes[waiting.stage].add(child, routed)
    for child in range(children):
        stages = {stage: pieces for stage, outboxes in boxes.items() if (pieces := take_pieces(outboxes, child))}
        if stages:
            batches = batches_of(program.shape, task.role, task.partition, stages, {}, program.version)
            yield from (Mail(task.role, child, pack(batch)) for batch in batches)
