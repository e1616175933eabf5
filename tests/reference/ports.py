"""Ports and preconditions."""

from dataclasses import dataclass

from tests.reference.events import Bound

KINDS = ("signal", "timer", "every", "cron", "pattern", "object", "events", "cases", "event", "when")


@dataclass(eq=False)
class Activation:
    step: int
    order: int  # among all activations
    time: int
    own: Bound
    bindings: dict  # by node, its own among them


@dataclass
class Held:
    """A precondition that holds."""

    bindings: dict
    cause: Bound | None = None


def kind_of(node):
    return next("every" if kind == "cron" else kind for kind in KINDS if kind in node)


def ports_in(precondition):
    """The ports as they are written."""
    if precondition is None:
        return []
    if isinstance(precondition, str):
        return [precondition]
    return [port for parts in precondition.values() for part in parts for port in ports_in(part)]


def port_named(nodes, written):
    name, _, port = written.partition(".")
    return name, port or {"timer": "fired", "every": "tick"}.get(kind_of(nodes[name]), "true")


def ancestors(nodes, precondition):
    found = set()
    for written in ports_in(precondition):
        name = written.partition(".")[0]
        found |= {name}.union(*(ancestors(nodes, nodes[name].get(key)) for key in ("after", "start", "stop")))
    return found


def holds(nodes, active, node, key, now, seen, calendar, merging=False):
    """Tests the node's precondition of that key on the active ports. Returns what it binds, or None.

    `now` and the times of activations are own times.
    """
    if key not in node:
        return Held({})
    narrowed = key in ("after", "start")
    within = node.get("within") if narrowed and "events" not in node else None  # a join's `within` is its span
    counting = {}
    for written in ports_in(node[key]):
        if activation := active.get(port_named(nodes, written)):
            earlier, later = sorted((activation.time, now))
            may_follow = now >= activation.time or merging or "event" not in node
            if within is None or (may_follow and later <= calendar.end(earlier, within)):
                counting[written] = activation
                seen["calendar within"] += within is not None and later - earlier > within
            else:
                seen["within too old"] += 1

    def true(precondition):
        if isinstance(precondition, str):
            return precondition in counting
        [(word, parts)] = precondition.items()
        count = sum(map(true, parts))
        result = {"all": count == len(parts), "any": count >= 1, "one": count == 1}[word]
        seen[f"precondition {word}"] += result
        return result

    if not true(node[key]):
        return None
    oldest_first = sorted(counting.values(), key=lambda activation: activation.order)
    if narrowed and "unless" in node:
        lifting = active.get(port_named(nodes, node["unless"]))
        if lifting and lifting.step > oldest_first[-1].step:
            seen["unless lifted"] += 1
            return None
    bindings = {name: bound for activation in oldest_first for name, bound in activation.bindings.items()}
    return Held(bindings, oldest_first[-1].own)
