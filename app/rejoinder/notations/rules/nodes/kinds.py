"""The kinds of node. A node is of the first kind whose key it has."""

from typing import Any

from rejoinder.notations.rules.nodes.check import Check
from rejoinder.notations.rules.nodes.event_case import EventCase
from rejoinder.notations.rules.nodes.event_condition import EventCondition
from rejoinder.notations.rules.nodes.join import JoinNode
from rejoinder.notations.rules.nodes.kind import NodeKind
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.scheduler import CronScheduler, Scheduler
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.nodes.sub_pattern import SubPattern
from rejoinder.notations.rules.nodes.timer import Timer

KINDS: list[type[NodeKind[Any]]] = [
    Signal,
    Timer,
    Scheduler,
    CronScheduler,
    SubPattern,
    ObjectCondition,
    JoinNode,
    EventCase,
    EventCondition,
    Check,
]
