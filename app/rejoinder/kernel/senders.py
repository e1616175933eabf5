"""What a task of a service knows of its senders: how many batches it has read from each, and their watermarks."""

from collections.abc import Iterable, Mapping

from rejoinder.kernel.batches import Batch, Watermarks
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import Sender
from rejoinder.kernel.progress import SenderMarks, ServiceProgress


class Senders:
    """A batch brings its sender's watermarks along. Those that come without one hold only once the batches before them
    are read, since a commit becomes visible partition by partition."""

    def __init__(self, senders: Iterable[Sender], partitions: int, saved: ServiceProgress) -> None:
        self._partitions = partitions
        self._marks = {sender: [DAWN] * partitions for sender in senders}
        self._read: dict[str, list[int]] = {}  # by role and partition: the number of the last batch
        self._saved: ServiceProgress | None = saved  # it holds once the inbox is read as far as it was
        self.waiting: dict[tuple[str, int], tuple[int, Watermarks]] = {}  # each with the batch that it waits for

    def least(self, sender: Sender) -> int:
        return min(self._marks[sender])

    def count(self, batch: Batch) -> None:
        if batch.number:  # format 1 had none, and neither has what a task inherits
            numbers = self._numbers(batch.role)
            numbers[batch.partition] = max(numbers[batch.partition], batch.number)

    def _numbers(self, role: str) -> list[int]:
        if role not in self._read:
            self._read[role] = [0] * self._partitions
        return self._read[role]

    def take(self, role: str, partition: int, watermarks: Mapping[int, int]) -> None:
        for stage, mark in watermarks.items():
            if marks := self._marks.get((role, stage)):
                marks[partition] = max(marks[partition], mark)

    def take_waiting(self, version: int) -> None:
        for sender, (number, news) in list(self.waiting.items()):
            if news.version <= version and self._numbers(news.role)[news.partition] >= number:
                del self.waiting[sender]
                self.take(*sender, news.by_stage if news.version == version else {})

    def recall(self) -> None:
        """The inbox is read as far as it was before the restore."""
        if saved := self._saved:
            self._saved = None
            for role, stage, marks in saved.heard:
                self._marks[role, stage] = list(map(max, self._marks[role, stage], marks))
            for role, numbers in saved.read.items():
                self._read[role] = list(map(max, self._numbers(role), numbers))

    @property
    def heard(self) -> list[SenderMarks]:
        return self._saved.heard if self._saved else [SenderMarks(*each, marks) for each, marks in self._marks.items()]

    @property
    def read(self) -> dict[str, list[int]]:
        return self._saved.read if self._saved else self._read
