"""Whether Kafka keeps what it has acknowledged, on which the guarantee rests."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from rejoinder.cluster.administrator import SAFE_COPIES, Administrator
from rejoinder.cluster.troubles import Trouble


class Weakness(NamedTuple):
    trouble: Trouble
    is_avoidable: bool  # the cluster has the brokers, and nobody asked for fewer copies


def weakness(administrator: Administrator, topics: Collection[str], wanted_copies: int | None) -> Weakness | None:
    """Blocks, and raises KafkaException."""
    found = {topic: facts for topic, facts in administrator.catalogue.look(topics).items() if facts.partitions}
    settings = administrator.settings_of(found)
    flaws = {topic: flaw for topic in sorted(found) if (flaw := _flaw(found[topic].copies, settings[topic]))}
    if not flaws:
        return None
    topic, brokers = next(iter(flaws)), administrator.brokers()
    others = f", and {len(flaws) - 1} more topics are unsafe" if len(flaws) > 1 else ""
    cause = f"a broker that fails can lose state or responses, since {topic} has {flaws[topic]}{others}"
    remedy = "Give the topics three copies, min.insync.replicas=2 and unclean.leader.election.enable=false"
    if brokers < SAFE_COPIES:
        remedy += f"; that takes three brokers, and the cluster has {brokers}"
    is_avoidable = min(brokers, wanted_copies or SAFE_COPIES) >= SAFE_COPIES
    return Weakness(Trouble("replication", topic, cause, remedy), is_avoidable)


def _flaw(copies: int, settings: Mapping[str, str]) -> str:
    if copies < SAFE_COPIES:
        return "only one copy" if copies == 1 else f"only {copies} copies"
    if settings.get("min.insync.replicas") == "1":
        return "min.insync.replicas=1"
    return "unclean.leader.election.enable=true" if settings.get("unclean.leader.election.enable") == "true" else ""
