"""The routes that look into the running service. They change nothing in it."""

from heapq import nlargest
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from rejoinder.cluster.operating.status import WorkerStatus
from rejoinder.compiler.build import Compiled
from rejoinder.console.draft import YAML_SUFFIXES
from rejoinder.console.outline import ObjectKind, declarations_in, vocabulary_of
from rejoinder.console.requests import Asked, Since, Until
from rejoinder.console.spans import Value
from rejoinder.console.stories import Envelope, Story, story_of
from rejoinder.console.timelines import ActionRun, action_runs
from rejoinder.console.watch import SeenDeadLetter, SeenResponse
from rejoinder.inquiry import causes, explain, lookups, readers, search
from rejoinder.inquiry.audit.report import Audit
from rejoinder.inquiry.live import LiveService
from rejoinder.inquiry.narrowing import About
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.document import Scalar
from rejoinder.notations.rules.explanation import makes, reads
from rejoinder.notations.rules.operators.sessions import SESSIONS

router = APIRouter(tags=["service"])
MOST_LISTED = 100
MOST_POINTS = 2000


class Link(BaseModel):
    """An event and those that caused it. One that is no longer in the topics has only its `id`."""

    event: Envelope | None = None
    id: str | None = None
    rule: str | None = None
    session: str | None = None
    key: str | None = None  # that explains it
    causes: list["Link"] = []


class Session(BaseModel):
    correlation: str
    key: str
    state: str
    last: str
    rules: list[str]
    events: int | None = None
    next_timer: str | None = None


class FoundEvent(Envelope):
    waiting: bool = False  # the service has yet to handle it


class FoundLetter(BaseModel):
    """Of an event; or of a record that gave none, with its `place` and `text`."""

    why: str
    event: Envelope | None = None
    rule: str | None = None
    place: str | None = None
    text: str | None = None


class Found(BaseModel):
    found: int
    until: str | None  # how far the service has come
    caveats: list[str]
    events: list[FoundEvent]
    dead_letters: list[FoundLetter]
    sessions: list[Session]
    linked: list[Session]


class RuleAsDeployed(BaseModel):
    rule: Value
    patterns: dict[str, Value]


class Explanation(Story):
    versions: dict[int, RuleAsDeployed]  # those that took its steps
    siblings: list[str]  # the rules that share its sessions
    until: str | None  # how far the service has come
    waiting: int  # events for the key that it has yet to handle


class Reader(BaseModel):
    name: str
    key: str | None  # that explains it; null if the event did not reach the rule
    notes: list[str]
    responses: list[Envelope]


class Readers(BaseModel):
    event: Envelope
    rules: list[Reader]
    caveats: list[str]


class DeployedObject(ObjectKind):
    readers: list[str]  # rules
    updaters: list[str]


class Deployed(BaseModel):
    objects: dict[str, DeployedObject]
    has_actions: bool


class Instance(BaseModel):
    key: dict[str, Any]
    time: str
    values: dict[str, Any] | None  # null where it was deleted or expired


class Instances(BaseModel):
    total: int
    newest: list[Instance]


@router.get("/workers")
def workers(asked: Asked) -> list[WorkerStatus]:
    """Each worker with the tasks that it runs, and those that it stands by for."""
    return asked.service.live.status().workers


@router.get("/responses")
def responses(asked: Asked) -> list[SeenResponse]:
    """The newest committed responses, newest first."""
    return asked.watch.responses()


@router.get("/dead-letters")
def dead_letters(asked: Asked) -> list[SeenDeadLetter]:
    """The newest dead letters, newest first."""
    return asked.watch.dead_letters()


@router.get("/causes")
def response_causes(id: str, asked: Asked, since: Since, until: Until) -> Link | None:
    """Follows a response back to the inputs. Null if a replay of that time does not give it."""
    found = causes.chain(*asked.service.live.past(since, tracing=True), id, until)
    return Link(**found) if found else None


@router.get("/readers")
def event_readers(id: str, asked: Asked, since: Since, until: Until) -> Readers | None:
    """What each rule that could have read an event did with it. Null if a replay of that time has no such event."""
    found = readers.readers(*asked.service.live.past(since, tracing=True), id, until)
    return Readers(**found) if found else None


@router.get("/audit")
def audit(asked: Asked, since: Since) -> dict[str, Any]:
    """What `rejoinder audit --json` gives, with the newest differences only. It writes no correction."""
    found = Audit(asked.service.live, since).plain()
    return found | {"differences": found["differences"][-MOST_LISTED:]}


@router.get("/sessions")
def sessions(asked: Asked) -> list[Session]:
    """The stored sessions with the newest events."""
    live = asked.service.live
    compiled = live.deployed()
    every = lookups.sessions(live, compiled, None, None)
    return [_session(compiled, found) for found in nlargest(MOST_LISTED, every, lambda s: s["last"].rstrip("Z"))]


def _session(compiled: Compiled, found: dict[str, Any]) -> Session:
    name = f"sessions {found['correlation']} in {found['service']}"
    rules = next(operator.rules for operator in compiled.plan.operators if operator.name == name)
    timers = [due for rule in found["rules"].values() for due in rule.get("timers", {}).values()]
    return Session.model_validate({**found, "rules": rules, "next_timer": min(timers, default=None)})


@router.get("/search")
def search_value(value: str, asked: Asked, since: Since, part: bool = False) -> Found:
    """The events that hold a value, their sessions, and the sessions that share an event with those."""
    return Found(**search.search(*asked.service.live.past(since, tracing=True), value, part, MOST_LISTED))


@router.get("/explain")
def explain_rule(rule: str, asked: Asked, since: Since, key: str | None = None) -> Explanation:
    """Why a rule fired or did not in a session. For a rule without sessions, `key` is an event's id or a value."""
    live = asked.service.live
    compiled, recording = live.past(since, tracing=True, about=About(rule, key) if key else None)
    found = explain.explain(compiled, recording, rule, key)
    story = story_of(found)
    versions = {number: live.compiled(number) for number in sorted({step.version or 0 for step in story.steps} - {0})}
    operators = (versions[max(versions)] if versions else compiled).plan.operators
    shared = (operator.rules for operator in operators if rule in operator.rules and operator.id.kind == SESSIONS)
    return Explanation(
        steps=story.steps,
        caveats=story.caveats,
        versions={number: _as_deployed(version, rule) for number, version in versions.items()},
        siblings=next(shared, [rule]),
        until=found["until"],
        waiting=found["waiting"],
    )


def _as_deployed(version: Compiled, rule: str) -> RuleAsDeployed:
    texts = [text for name, text in version.files.texts.items() if name.lower().endswith(YAML_SUFFIXES)]
    declared = {(section, item.name): item.content.value for text in texts for section, item in declarations_in(text)}
    patterns = {name: value for (section, name), value in declared.items() if section == "patterns"}
    return RuleAsDeployed(rule=declared.get(("rules", rule), {}), patterns=patterns)


@router.get("/objects")
def objects(asked: Asked) -> Deployed:
    """The business objects of the version in force, which the files may no longer have."""
    compiled = asked.service.live.deployed()
    context, operators, found = compiled.context, compiled.plan.operators, {}
    for name, shown in vocabulary_of(context).objects.items():
        kind = context.objects[name]
        reading = (rule for each in operators if kind in each.objects for rule in each.rules)
        updating = (
            rule for each in operators if any(o.type is kind.update for o in each.outputs) for rule in each.rules
        )
        found[name] = DeployedObject(
            **shown.model_dump(),
            readers=sorted({rule for rule in reading if reads(context, rule, kind)}),
            updaters=sorted({rule for rule in updating if makes(context, rule, kind.update)}),
        )
    return Deployed(objects=found, has_actions=bool(context.requests))


def _object(asked: Asked, name: str) -> tuple[LiveService, Compiled, BusinessObject]:
    compiled = asked.service.live.deployed()
    return asked.service.live, compiled, compiled.context.objects.find(Scalar(name))


@router.get("/instances")
def instances(object: str, asked: Asked, key: str | None = None) -> Instances:
    """The instances of a business object that were updated last, or the one with a key."""
    every = list(lookups.instances(*_object(asked, object), key))
    newest = nlargest(MOST_LISTED, every, lambda instance: instance["time"].rstrip("Z"))
    return Instances(total=len(every), newest=[Instance(**instance) for instance in newest])


@router.get("/history")
def history(object: str, key: str, asked: Asked) -> Instances:
    """The last updates of one instance of an object that has `history`, oldest first."""
    every = lookups.history(*_object(asked, object), key)
    return Instances(total=len(every), newest=[Instance(**update) for update in every[-MOST_POINTS:]])


@router.get("/actions")
def actions(asked: Asked, since: Since) -> list[ActionRun]:
    """The newest runs of Dura's actions, with their steps."""
    return action_runs(*asked.service.live.past(since, tracing=True))
