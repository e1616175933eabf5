"""Follows `<name>.watermarks` once for all the tasks that a worker has of one service."""

from rejoinder.cluster.reader import Cursor, Fetched
from rejoinder.kernel.batches import Watermarks, read_watermarks
from rejoinder_agents.runtime.deployment import Deployment

_NO_TASK = -1


class WatermarksFollower:
    """It reads from the beginning, since a sender that waits says nothing new."""

    def __init__(self, deployment: Deployment) -> None:
        self._watch, self._topic = deployment.watch, deployment.topics.watermarks
        self._epoch = f"{deployment.topics.epoch.number}/".encode()  # it begins each key
        self.latest: dict[bytes, Watermarks] = {}  # by sender
        self.begin_again()

    def begin_again(self) -> None:
        """For a new reader. What the last one had fetched may never have been taken."""
        self._cursor = Cursor(_NO_TASK, self._topic, 0, 0, topic_id=self._topic_id())

    def _topic_id(self) -> str:
        facts = self._watch.facts.get(self._topic)
        return facts.id if facts else ""

    @property
    def cursor(self) -> Cursor:
        if self._topic_id() not in ("", self._cursor.topic_id):
            self.begin_again()
        return self._cursor

    def take(self, batch: Fetched) -> list[Watermarks]:
        """Gives what is new."""
        records = {message.key() or b"": message.value() for message in batch.messages}
        news = {key: read_watermarks(value) for key, value in records.items() if value and key.startswith(self._epoch)}
        self.latest.update(news)
        return list(news.values())
