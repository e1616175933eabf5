"""Which topics a task's state belongs to. One that was deleted and made again looks like a fresh start, and is none."""

from rejoinder.cluster.checkpoint import StartAgain
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_copy import LocalCopy
from rejoinder.cluster.progress import key_of
from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.store import TOPICS
from rejoinder_agents.runtime.deployment import Deployment

_ROW = pack((TOPICS, None))  # the ids of the changelog and the inbox; it is written once for each take-over


class Identity:
    """Making it blocks, and raises CannotRun if state was lost."""

    def __init__(self, deployment: Deployment, role: str, partition: int, copy: LocalCopy) -> None:
        changelog, inbox = deployment.topics.changelog(role), deployment.topics.inbox(role)
        found = deployment.watch.look([changelog] if role == SENSE else [changelog, inbox])
        self.changelog, inbox_id = found[changelog].id, found[inbox].id if inbox in found else ""
        self._changes: Changes = [(_ROW, pack((self.changelog, inbox_id)))]
        self.copy = copy
        if copy.facts.id != self.changelog:
            raise StartAgain(f"{changelog} was deleted and made again")
        if row := copy.get(_ROW):
            changelog_before, inbox_before = unpack(row)
            # On a mirror of the cluster both ids differ, and nothing was deleted.
            if changelog_before == self.changelog and inbox_before != inbox_id:
                raise _lost(inbox)
        elif copy.rows.is_empty():
            _check_is_new(deployment, role, partition, self.changelog)

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, []
        self.copy.rows.apply(changes)
        return changes


def _check_is_new(deployment: Deployment, role: str, partition: int, changelog_id: str) -> None:
    versions = deployment.versions
    if versions.has_ended():
        raise StartAgain("a rescale has replaced it")
    report = deployment.first_reports.since(changelog_id).get(key_of(role, partition))
    has_run = report and report.epoch >= versions.epoch.number and report.changelog not in ("", changelog_id)
    has_inherited = versions.epoch.number and role in (SENSE, *versions.ledger.services(versions.epoch.version))
    if has_run or has_inherited:
        raise _lost(deployment.topics.changelog(role))


def _lost(topic: str) -> CannotRun:
    return CannotRun(f"the topic {topic} was deleted, and state is lost with it; `rejoinder reset` starts afresh")
