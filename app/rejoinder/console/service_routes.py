"""The routes that look into the running service. They only read from Kafka."""

from heapq import nlargest
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from rejoinder.compiler.build import Compiled
from rejoinder.console.draft import YAML_SUFFIXES
from rejoinder.console.outline import declarations_in
from rejoinder.console.requests import Asked, Since
from rejoinder.console.spans import Value
from rejoinder.console.stories import Envelope, Story, story_of
from rejoinder.console.timelines import ActionRun, action_runs
from rejoinder.console.watch import SeenDeadLetter, SeenResponse
from rejoinder.inquiry import causes, explain, search, stored
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.document import Scalar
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
    causes: list["Link"] = []


class Session(BaseModel):
    correlation: str
    key: str
    state: str
    last: str
    rules: list[str]
    events: int | None = None
    next_timer: str | None = None


class Found(BaseModel):
    found: int
    events: list[Envelope]
    sessions: list[Session]
    linked: list[Session]


class Explanation(Story):
    """With the rule and the patterns as they are deployed, which the files may no longer be."""

    rule: Value
    patterns: dict[str, Value]
    siblings: list[str]  # the rules that share its sessions


class Instance(BaseModel):
    key: dict[str, Any]
    time: str
    values: dict[str, Any] | None  # null where it was deleted or expired


class Instances(BaseModel):
    total: int
    newest: list[Instance]


@router.get("/responses")
def responses(asked: Asked) -> list[SeenResponse]:
    """The newest committed responses, newest first."""
    return asked.watch.responses()


@router.get("/dead-letters")
def dead_letters(asked: Asked) -> list[SeenDeadLetter]:
    """The newest dead letters, newest first."""
    return asked.watch.dead_letters()


@router.get("/causes")
def response_causes(id: str, asked: Asked, since: Since) -> Link | None:
    """Follows a response back to the inputs. Null if a replay of that time does not give it."""
    found = causes.chain(*asked.service.live.past(since, tracing=True), id)
    return Link(**found) if found else None


@router.get("/sessions")
def sessions(asked: Asked) -> list[Session]:
    """The stored sessions with the newest events."""
    live = asked.service.live
    compiled = live.deployed()
    every = stored.sessions(compiled, live.stores, None, None)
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
def explain_rule(rule: str, key: str, asked: Asked, since: Since) -> Explanation:
    """Why a rule fired or did not in a session. For a rule without sessions, `key` is an event's id or a value."""
    compiled, recording = asked.service.live.past(since, tracing=True)
    story = story_of(explain.explain(compiled, recording, rule, key))
    texts = [text for name, text in compiled.files.texts.items() if name.lower().endswith(YAML_SUFFIXES)]
    declared = {(s, item.name): item.content.value for text in texts for s, item in declarations_in(text)}
    shared = (o.rules for o in compiled.plan.operators if rule in o.rules and o.id.kind == SESSIONS)
    return Explanation(
        steps=story.steps,
        caveats=story.caveats,
        rule=declared.get(("rules", rule), {}),
        patterns={name: value for (section, name), value in declared.items() if section == "patterns"},
        siblings=next(shared, [rule]),
    )


def _object(asked: Asked, name: str) -> tuple[Compiled, stored.Stores, BusinessObject]:
    compiled = asked.service.live.deployed()
    return compiled, asked.service.live.stores, compiled.context.objects.find(Scalar(name))


@router.get("/instances")
def instances(object: str, asked: Asked, key: str | None = None) -> Instances:
    """The instances of a business object that were updated last, or the one with a key."""
    every = list(stored.instances(*_object(asked, object), key))
    newest = nlargest(MOST_LISTED, every, lambda instance: instance["time"].rstrip("Z"))
    return Instances(total=len(every), newest=[Instance(**instance) for instance in newest])


@router.get("/history")
def history(object: str, key: str, asked: Asked) -> Instances:
    """The last updates of one instance of an object that has `history`, oldest first."""
    every = stored.history(*_object(asked, object), key, asked.service.live.history())
    return Instances(total=len(every), newest=[Instance(**update) for update in every[-MOST_POINTS:]])


@router.get("/actions")
def actions(asked: Asked, since: Since) -> list[ActionRun]:
    """The newest runs of Dura's actions, with their steps."""
    return action_runs(*asked.service.live.past(since, tracing=True))
