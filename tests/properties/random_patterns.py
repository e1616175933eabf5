"""Random valid patterns."""

from dataclasses import dataclass, field

from tests.properties.random_expressions import ATTRIBUTES, Expressions, Visible
from tests.reference import expressions as e
from tests.reference.events import seconds
from tests.reference.ports import ancestors, ports_in

OUTPUTS = {"k": "text", "n": "long", "u": "long", "v": "long"}
INPUTS = {"bar": "long", "which": "text"}
OBJECT_FIELDS = {
    "Total": {"id": "text", "value": "double"},
    "Mean": {"id": "text", "value": "double"},
    "Pair": {"id": "text", "part": "long", "value": "long"},
    "Thing": {"id": "text", "level": "text", "size": "long"},
}


@dataclass
class Offer:
    """What later nodes can do with a node."""

    ports: list
    reads: dict = field(default_factory=dict)  # by path: the kinds of its attributes
    is_event: bool = False


class PatternMaker(Expressions):
    """`types` are those that the pattern may wait for; `correlation` is None or the set's name."""

    def __init__(self, random, application, correlation, types, objects, theme, depth=0):
        super().__init__(random)
        self.application, self.correlation, self.types, self.depth = application, correlation, types, depth
        self.around = Visible(counted=tuple(types) if correlation else (), objects=tuple(objects))
        self.around = self.around.with_inputs(INPUTS | {"setting": "long"})
        self.nodes, self.offers_of, self.theme = {}, {}, theme

    def make(self):
        for kind in self.random.sample(self.types, 2) if self.theme and self.correlation else ():
            name = f"on{kind}"
            self.nodes[name], self.offers_of[name] = {"event": kind}, Offer([""], {name: ATTRIBUTES}, True)
        for number in range(self.random.choice([1, 2, 2, 3, 3, 4, 5] if not self.depth else [1, 2, 2, 3])):
            # The first letter makes the order of names differ from the order of nodes.
            name = f"{self.random.choice('qwz')}{number}"
            self.nodes[name], self.offers_of[name] = self._node(name)
        for number in range(self.random.choice([1, 1, 2, 3])):
            self.nodes[f"{self.random.choice('st')}{number}"] = self._signal()
        inputs = {"bar": {"type": "optional<long>", "default": 2}, "which": {"type": "string", "default": "a"}}
        return {
            "inputs": inputs,
            **({"correlation": self.correlation} if self.correlation else {}),
            "nodes": self.nodes,
        }

    def _node(self, name):
        later, session, objects = bool(self.nodes), bool(self.correlation), self.around.objects
        return self.one_of(
            *[lambda: self._event(name)] * 3,
            lambda: self._cases(name),
            later and (lambda: self._check(name)),
            *[later and (lambda: self._timer(name))] * (8 if self.theme == "timers" else 3),
            *[session and (lambda: self._join(name))] * (2 if self.theme == "merges" else 1),
            objects and (lambda: self._object(name)),
            self.chance(0.4) and self._scheduler,
            self.depth < 2 and self.chance(0.7) and (lambda: self._sub_pattern(name)),
        )

    def _port(self):
        names = list(self.offers_of)
        unused = [name for name in names if name not in self._used()]
        name = self.random.choice(unused if unused and self.chance(0.7) else names)
        return name + self.random.choice(self.offers_of[name].ports)

    def _used(self):
        keys = ("after", "start", "stop")
        return {port.split(".")[0] for node in self.nodes.values() for key in keys for port in ports_in(node.get(key))}

    def _precondition(self, depth=2):
        if depth == 0 or self.chance(0.35 if self.theme == "merges" else 0.55):
            return self._port()
        parts = [self._precondition(depth - 1 if self.chance(0.3) else 0) for _ in range(self.random.choice([2, 2, 3]))]
        parts = [part for place, part in enumerate(parts) if part not in parts[:place]]
        return {self.random.choice(["all", "all", "any", "any", "one"]): parts} if len(parts) > 1 else parts[0]

    def _after(self, key="after", within=True):
        node = {key: self._precondition()}
        if within and self.chance(0.25):
            node["within"] = seconds(self.random.randint(1, 6))
        others = [
            name + self.random.choice(offer.ports)
            for name, offer in self.offers_of.items()
            if "object" not in self.nodes[name] and name not in repr(node[key])
        ]
        if self.correlation and others and self.chance(0.25):
            node["unless"] = self.random.choice(others)
        return node

    def _maybe_after(self, share, within=True):
        return self._after(within=within) if self.nodes and self.correlation and self.chance(share) else {}

    def _caused_by_event(self, precondition):
        return bool(precondition) and all(self.offers_of[p.split(".")[0]].is_event for p in ports_in(precondition))

    def visible(self, precondition, at_hand=False):
        """What a node with that precondition reads; `at_hand` lets bare names be those of its cause."""
        visible = self.around
        for name in sorted(ancestors(self.nodes, precondition)):
            for path, kinds in self.offers_of[name].reads.items():
                visible = visible.with_node(path, kinds)
        if self._caused_by_event(precondition):
            visible = visible.with_node("cause", ATTRIBUTES, timed=False)
            visible = visible.with_names(ATTRIBUTES) if at_hand else visible
        return visible

    def _event(self, name):
        node = {"event": self.random.choice(self.types), **self._maybe_after(0.6)}
        if self.chance(0.4):
            return node, Offer([""], {name: ATTRIBUTES}, True)
        node["when"] = self.condition(self.visible(node.get("after")).with_event())
        if self.chance(0.35):  # the form that rules of one pattern look up instead of testing
            node["when"] = e.logical(e.binary(e.name("k"), "==", e.given("which")), "and", node["when"])
        return node, Offer(["", "", ".false"], {name: ATTRIBUTES}, True)

    def _cases(self, name):
        node = {"event": self.random.choice(self.types), **self._maybe_after(0.4)}
        visible = self.visible(node.get("after")).with_event()
        node["cases"] = {"up": self.condition(visible), "down": self.condition(visible)}
        return node, Offer([".up", ".down", ".default"], {name: ATTRIBUTES}, True)

    def _check(self, name):
        node = self._after()
        node["when"] = self.condition(self.visible(node["after"], at_hand=True))
        is_event = self._caused_by_event(node["after"])
        return node, Offer(["", ".false"], {name: ATTRIBUTES} if is_event else {}, is_event)

    def _timer(self, name):
        node, ports = self._after("start"), ["", "", ".fired"]
        node["timer"] = self.deadline(self.visible(node["start"], at_hand=True))
        if self.chance(0.6):
            node["stop"] = self._precondition(1)
            ports += [".stopped", ".stopped", ".cleared"]
        if self.chance(0.35):
            node["restart"] = True
            ports += [".cleared"]
        if ".cleared" in ports and self.chance(0.35):
            node["once"] = True
        is_event = self._caused_by_event(node["start"])
        return node, Offer(ports, {name: ATTRIBUTES if is_event else {}}, is_event)

    def _join(self, name):
        operands = "ab" if self.chance(0.85) else "abc"
        node = {"events": {operand: self.random.choice(self.types) for operand in operands}}
        node |= self._maybe_after(0.4, within=False)
        if "complete" not in self.application["correlations"][self.correlation] or self.chance(0.5):
            node["within"] = seconds(self.random.randint(1, 5))
        if self.chance(0.7):
            visible = Visible()
            for operand in operands:
                visible = visible.with_node(operand, ATTRIBUTES, timed=False)
            node["when"] = self.condition(visible, 1)
        return node, Offer([""], {f"{name}.{operand}": ATTRIBUTES for operand in operands})

    def _object(self, name):
        which = self.random.choice(self.around.objects)
        node = {"object": which, **(self._after() if self.nodes and self.chance(0.5) else {})}
        if "after" in node or self.correlation or self.depth or self.chance(0.4):
            visible = (
                self.visible(node["after"], at_hand=True)
                if "after" in node
                else Visible().with_inputs({"which": "text"})
            )
            node["key"] = dict(zip(("id", "part"), self.key(which, visible), strict=False))
        own = Visible().with_names(OBJECT_FIELDS[which]).with_inputs(INPUTS)
        level = e.name("size" if which == "Thing" else "value")
        node["when"] = e.binary(
            level, self.random.choice(["<", ">="]), self.plain("long", Visible().with_inputs(INPUTS))
        )
        if self.chance(0.3):
            node["when"] = e.logical(node["when"], "or", self.condition(own, 1))
        if self.chance(0.4):
            node["on_change"] = True
        return node, Offer(["", "", ".false"], {name: OBJECT_FIELDS[which]})

    def _scheduler(self):
        return {"every": seconds(self.random.choice([3, 4, 6, 10])), **self._maybe_after(0.3)}, Offer([""])

    def _sub_pattern(self, name):
        inner = PatternMaker(
            self.random, self.application, self.correlation, self.types, self.around.objects, self.theme, self.depth + 1
        ).make()
        title = f"Inner{len(self.application['patterns'])}"
        self.application["patterns"][title] = inner
        node = {"pattern": title, **self._maybe_after(0.5)}
        visible = self.visible(node["after"]) if "after" in node else Visible().with_inputs(INPUTS)
        node["with"] = {"bar": self.plain("long", visible), "which": self.constant("text")}
        signals = [f".{signal}" for signal, inner_node in inner["nodes"].items() if "signal" in inner_node]
        return node, Offer(signals, {name: OUTPUTS})

    def _signal(self):
        node = self._after()
        visible = self.visible(node["after"], at_hand=True)
        node["signal"] = {"k": self.plain("text", visible), "n": self.plain("long", visible)}
        node["signal"] |= {"u": self.long(visible), "v": self.long(visible)}
        return node | self.signal_options()

    def signal_options(self):
        options = {}
        if self.correlation and self.chance(0.25):
            options["reset"] = True
        if self.correlation and self.chance(0.15):
            options["limit"] = self.random.randint(1, 3)
        if (self.correlation or not self.depth) and self.chance(0.25):
            options["silence"] = seconds(self.random.randint(1, 5))
            if not self.depth and self.chance(0.5):
                options["silence_per"] = [e.name(name) for name in self.random.sample("kn", self.random.randrange(3))]
        return options
