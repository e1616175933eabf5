"""What would keep a version from running, as far as the cluster and the registry can tell beforehand.

Only what a version needs anew counts. Trouble that is there already must not stop the deploy that mends it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.catalogue import CREATE, READ, WRITE, TopicFacts
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.needs import GRANT, Need
from rejoinder.cluster.topics import PARTITIONS, Topics
from rejoinder.compiler.build import Compiled
from rejoinder.formats import registry
from rejoinder.formats.catalogue import FORMATS, registrations
from rejoinder.formats.responses import types_of
from rejoinder.kernel.program import SENSE
from rejoinder.model.types import EventType

_EVERYONE = "User:*"


def new_needs(old: Topics | None, new: Topics) -> list[Need]:
    before = old.needs if old else []
    return [need for need in new.needs if need not in before]


def schema_obstacles(old: Compiled | None, new: Compiled) -> Iterator[str]:
    """Raises Unavailable."""
    if old:
        yield from _misreadings(old, new)
    if client := registry.from_environment():
        before = _schemas(old) if old else {}
        for subject, schema in _schemas(new).items():
            if schema != before.get(subject) and not client.would_take(subject, schema):
                yield (
                    f"the Schema Registry finds the new schema of {subject} incompatible. Give new attributes a "
                    "default, write to another topic, or change the subject's compatibility"
                )


def _misreadings(old: Compiled, new: Compiled) -> Iterator[str]:
    before = _types_on_topics(old)
    for (topic, form, name), kind in _types_on_topics(new).items():
        if (was := before.get((topic, form, name))) and (fault := FORMATS[form].fault_of_change(was, kind)):
            yield f"in {topic}, {fault}"


def _types_on_topics(compiled: Compiled) -> dict[tuple[str, str, str], EventType]:
    """By topic, format and name. With a registry, sources read by the writers' schemas, so theirs do not count."""
    program = compiled.program
    topics = [(sink.topic, sink.format, types_of(sink, compiled.application)) for sink in program.sinks.values()]
    if not registry.from_environment():
        topics += [(s.topic, s.format, s.event_types()) for s in program.sources.values() if not s.table]
    return {(topic.written, form, kind.full_name): kind for topic, form, kinds in topics for kind in kinds}


def _schemas(compiled: Compiled) -> dict[str, registry.Entry]:
    """Those that its sinks may register, by subject."""
    return {
        found.subject.resolve(): found.entry
        for sink in compiled.program.sinks.values()
        for found in registrations(sink, types_of(sink, compiled.application), compiled.application)
    }


class WorkersView:
    """The topics as workers see them, for a command that may have other credentials. Its methods block.

    The workers are the one principal that the ACLs let write the changelog of sense. If those cannot be read, the
    command's own rights stand for theirs, provided that it may write that changelog. Otherwise rights are unknown.
    """

    def __init__(self, administrator: Administrator, topics: Topics) -> None:
        self._administrator, changelog = administrator, topics.changelog(SENSE)
        facts = administrator.catalogue.look([changelog])[changelog]
        self.partitions = facts.partitions or PARTITIONS
        self._acls = self._read_acls()
        writers = [p for p in {acl.principal for acl in self._acls} if {READ, WRITE} <= self._granted(p, changelog)]
        self._principals = sorted(writers)
        self._is_own = not writers and facts.allows(WRITE)

    def _read_acls(self) -> list[Any]:
        client, anything = self._administrator.new_client(), (AclOperation.ANY, AclPermissionType.ANY)
        every = AclBindingFilter(ResourceType.ANY, None, ResourcePatternType.ANY, None, None, *anything)  # type: ignore[arg-type]
        try:
            return list(client.describe_acls(every, request_timeout=15).result())
        except KafkaException:  # the cluster has none, or does not show them to us
            return []

    def _granted(self, principal: str, topic: str) -> frozenset[str]:
        rights: dict[AclPermissionType, set[str]] = {AclPermissionType.ALLOW: set(), AclPermissionType.DENY: set()}
        for acl in (acl for acl in self._acls if acl.principal in (principal, _EVERYONE)):
            named = {READ, WRITE, CREATE} if acl.operation == AclOperation.ALL else {acl.operation.name.capitalize()}
            if acl.restype == ResourceType.BROKER:
                rights[acl.permission_type] |= named & {CREATE}
            elif acl.restype == ResourceType.TOPIC and _covers(acl, topic):
                rights[acl.permission_type] |= named
        return frozenset(rights[AclPermissionType.ALLOW] - rights[AclPermissionType.DENY])

    def look(self, topics: set[str]) -> dict[str, TopicFacts]:
        """Leaves out those of which nothing can be known."""
        found = self._administrator.catalogue.look(topics)
        if self._is_own:
            return found
        visible = {topic: facts for topic, facts in found.items() if facts.partitions or facts.rights is None}
        return {topic: facts._replace(rights=self._rights(topic)) for topic, facts in visible.items()}

    def _rights(self, topic: str) -> frozenset[str] | None:
        granted = [self._granted(principal, topic) for principal in self._principals]
        return frozenset[str]().union(*granted) if granted else None

    def obstacles(self, old: Topics | None, new: Topics, read_before: Mapping[str, int]) -> Iterator[str]:
        """`read_before` gives the sources of earlier versions, each with the number of one."""
        needs, wanted = new_needs(old, new), new.wanted(self.partitions)
        found = self.look({need.topic for need in needs})
        for need in (need for need in needs if need.topic in found):
            facts, topic = found[need.topic], need.topic
            if any(map(facts.denies, need.rights)):
                yield lacking_right(need, facts)
            elif facts.partitions:
                continue
            elif topic in read_before and topic in new.sources.values():
                yield f"the source topic {topic}, which version {read_before[topic]} read, is gone. Create it first"
            elif facts.denies(CREATE):
                yield f"the topic {topic} does not exist, and workers may not create it. Create it first"
            elif self._is_own:
                try:
                    self._administrator.rehearse(topic, wanted[topic].settings, wanted[topic].partitions)
                except CannotRun as refusal:
                    yield f"workers {refusal}. Create it first"


def lacking_right(need: Need, facts: TopicFacts) -> str:
    trouble = need.unmet(facts)
    assert trouble
    return f"{trouble.cause}. Grant it ({GRANT})"


def _covers(acl: AclBinding, topic: str) -> bool:
    if acl.resource_pattern_type == ResourcePatternType.PREFIXED:
        return topic.startswith(acl.name)
    return acl.name in (topic, "*")
