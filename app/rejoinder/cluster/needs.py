"""What workers must be able to do with a topic, and how to tell an operator that they cannot."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from rejoinder.cluster.catalogue import READ, WRITE, TopicFacts
from rejoinder.cluster.troubles import Trouble

GRANT = "`rejoinder topics` prints the ACLs"
REDRIVE = "then `rejoinder redrive` sends the responses that became dead letters"


class Use(Enum):
    SOURCE = "source"
    SINK = "sink"
    OUTBOX = "outbox"
    STATE = "state"  # an empty one is no substitute
    LOG = "log"  # such as the dead letters; a worker makes it again


class Need(NamedTuple):
    topic: str
    use: Use
    rights: tuple[str, ...] = (READ, WRITE)

    def unmet(self, facts: TopicFacts) -> Trouble | None:
        kind = self.use.value if self.use in (Use.SOURCE, Use.SINK) else "topic"
        topic = f"the topic {self.topic}" if kind == "topic" else f"the {kind} topic {self.topic}"
        if denied := [right for right in self.rights if facts.denies(right)]:
            cause = f"workers lack the right to {' and '.join(denied)} {topic}"
            return Trouble(kind, self.topic, cause, f"Grant it ({GRANT}){_OTHERWISE.get(self.use, '')}")
        if facts.partitions:
            return None
        if self.use is Use.STATE:
            remedy = "If it was deleted, so was its state: `rejoinder reset` starts afresh. If not, create it"
        else:
            remedy = f"Create it{_OTHERWISE.get(self.use, '')}"
        return Trouble(kind, self.topic, f"{topic} does not exist", remedy)


_OTHERWISE = {
    Use.SOURCE: ", or deploy a version without that source",
    Use.SINK: f", or deploy a version without that sink; {REDRIVE}",
    Use.OUTBOX: f"; {REDRIVE}",
}


def unmet(needs: Iterable[Need], facts: Mapping[str, TopicFacts]) -> list[Trouble]:
    return [trouble for need in needs if (trouble := need.unmet(facts[need.topic]))]
