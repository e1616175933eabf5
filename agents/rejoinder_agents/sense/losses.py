"""What sense says when input is gone for good."""

from rejoinder.cluster.dead_letters import DeadLetter
from rejoinder.cluster.reader import Fetched
from rejoinder.cluster.troubles import Trouble

_REPUBLISH = "If you still have those events, publish them again"


def recreated(topic: str) -> Trouble:
    cause = (
        f"the source topic {topic} was deleted and made again, or is another cluster's; it is "
        "read from its beginning, and what the old one held unread is lost"
    )
    return Trouble("recreated", topic, cause, _REPUBLISH)


def abandoned(source: str, topic: str) -> Trouble:
    cause = f"a deploy removed the source `{source}` while {topic} could not be read to its end"
    return Trouble("records", topic, cause, _REPUBLISH)


def unseen_deletions(topic: str, count: int) -> Trouble:
    cause = f"rows left the table {topic} unseen ({count:,} in one task); they are deleted now, which may be late"
    remedy = "Give the topic a delete.retention.ms that is longer than any stop of the workers"
    return Trouble("deletions", topic, cause, remedy)


def jump(batch: Fetched) -> tuple[Trouble, DeadLetter]:
    cursor = batch.cursor
    if batch.position > batch.follows:
        reason = f"offsets {batch.follows} to {batch.position - 1} were deleted before they were read"
        remedy = f"Give the topic a longer retention. {_REPUBLISH}"
    else:
        reason = f"the log no longer reaches offset {batch.follows}, so it is read again from {batch.position}"
        remedy = "Give the topic three copies, and no unclean elections"
    cause = f"records are lost in {cursor.topic}[{cursor.partition}]: {reason}"
    origin = {"source": cursor.source, "topic": cursor.topic, "partition": cursor.partition, "offset": batch.follows}
    return Trouble("records", cursor.topic, cause, remedy), DeadLetter(reason, origin, value=b"")
