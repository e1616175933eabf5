"""The topics and the least permissions that an application's workers need."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from rejoinder.cluster.topics import Topics, TopicSpec
from rejoinder.kernel.program import Program


class Permission(NamedTuple):
    """In Strimzi's words. Read, Write and Delete imply Describe."""

    type: str  # topic, group or transactionalId
    name: str
    pattern: str  # literal or prefix
    operations: tuple[str, ...]


def permissions(topics: Topics, program: Program) -> list[Permission]:
    wanted: dict[str, set[str]] = {topic: {"Read", "Write", "DescribeConfigs"} for topic in topics.with_commands(1)}
    of_epoch = topics.of_epoch(topics.epoch, program.services)  # a rescale adds an ending to their names
    for topic in of_epoch:
        wanted[topic].add("Delete")  # to trim an inbox, and to clear up after a rescale
    for name, topic in topics.sources.items():
        is_written = program.sources[name].http or program.sources[name].file
        wanted.setdefault(topic, set()).update(["Read", *(["Write", "DescribeConfigs"] if is_written else [])])
    for topic in topics.tables:
        wanted[topic].add("DescribeConfigs")  # for how long its tombstones last
    for topic in topics.sinks.values():
        wanted.setdefault(topic, set()).update(["Write", "DescribeConfigs"])
    return [
        *(
            Permission("topic", topic, "prefix" if topic in of_epoch else "literal", tuple(sorted(operations)))
            for topic, operations in sorted(wanted.items())
        ),
        Permission("group", topics.group(""), "prefix", ("Read",)),
        Permission("transactionalId", topics.group(""), "prefix", ("Write",)),
    ]


def strimzi_resources(
    topics: Topics, program: Program, own: Mapping[str, TopicSpec], cluster: str
) -> list[dict[str, Any]]:
    """Sources and sinks are left out, since others usually own them. Replication is the cluster's default."""

    def resource(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
        metadata = {"name": _kubernetes_name(name), "labels": {"strimzi.io/cluster": cluster}}
        return {"apiVersion": "kafka.strimzi.io/v1", "kind": kind, "metadata": metadata, "spec": spec}

    acls = [
        {"resource": {"type": p.type, "name": p.name, "patternType": p.pattern}, "operations": list(p.operations)}
        for p in permissions(topics, program)
    ]
    user = {"authentication": {"type": "scram-sha-512"}, "authorization": {"type": "simple", "acls": acls}}
    return [
        *(
            resource("KafkaTopic", topic, {"topicName": topic, "partitions": count, "config": dict(settings)})
            for topic, (count, settings) in own.items()
        ),
        resource("KafkaUser", topics.name, user),
    ]


def _kubernetes_name(name: str) -> str:
    if re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*", name):
        return name
    return f"{re.sub('[^a-z0-9]+', '-', name.lower()).strip('-')[:200] or 'x'}-{blake2b(name.encode()).hexdigest()[:8]}"
