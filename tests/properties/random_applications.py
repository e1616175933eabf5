"""Random valid applications."""

import re
from decimal import Decimal

from tests.properties.random_expressions import ATTRIBUTES, Expressions, Visible
from tests.properties.random_patterns import INPUTS, OUTPUTS, PatternMaker
from tests.reference import expressions as e
from tests.reference.evaluator import long_form
from tests.reference.events import lineage, seconds
from tests.reference.sessions import bands_of

LATENESS = seconds(3)
SENSED, DERIVED = ["A", "B", "C"], ["D", "E"]
EVENTS = {
    "Fact": {
        "fields": {
            "k": {"type": "string", "default": "a"},
            "g": {"type": "string", "default": "a"},
            "j": "optional<long>",
            "n": {"type": "long", "default": 1},
            "m": "optional<long>",
            "x": {"type": "double", "default": 0.5},
            "p": {"type": "decimal(30,2)", "default": Decimal("1.05")},
            "ks": {"type": "list<string>", "default": ["b", "a"]},
            "ns": {"type": "list<long>", "default": []},
            "ref": "optional<string>",
        }
    },
    **{name: {"extends": "Fact"} for name in ("A", "B", *DERIVED)},
    "SubA": {"extends": "A", "fields": {"extra": {"type": "int", "default": 0}}},
    "C": {"extends": "Fact", "fields": {"serial": "string"}, "id": "serial"},
    "Out": {
        "fields": {
            "tag": "string",
            **dict.fromkeys(("n", "u", "v", "bar"), "optional<long>"),
            "k": "optional<string>",
            "real": "optional<double>",
            "money": "optional<decimal(30,2)>",
            "text": "optional<string>",
            "then": "optional<timestamp>",
            "all": "optional<list<long>>",
        }
    },
}


class ApplicationMaker(Expressions):
    """A theme makes likely what is rare by chance: "merges" of sessions with much state, or "timers" that overlap."""

    def __init__(self, random, theme):
        super().__init__(random)
        self.theme = theme

    def make(self):
        self.application = application = {"events": EVENTS, "time": {"lateness": LATENESS}}
        application["params"] = {"setting": {"type": "long", "default": self.constant("long")}}
        application["knowledge"] = {"Alike": {"synonyms": [["a", "c"]]}}
        application |= {name: {} for name in ("measures", "entities", "correlations", "patterns", "actions", "rules")}
        self.objects = self.random.sample(["Total", "Mean", "Pair", "Thing"], self.random.choice([0, 1, 1, 2]))
        self.derived = DERIVED[: self.random.choice([0, 1, 2, 2])]
        self._objects()
        self._sources()
        for number in range(self.random.randint(1, 2)):
            application["correlations"][f"Set{number}"] = self._correlation()
        for name in self.objects:
            steps = [self._update(name, Visible().with_event())]
            self._add_rule({"event": self.random.choice(SENSED), "then": steps})
        for name in self.derived:
            self._add_rule({"event": self.random.choice(SENSED), "then": [self._feed(name, Visible().with_event())]})
        for _ in range(self.random.randint(1, 4)):
            self._rules()
        self._services()
        self._sinks()
        return {section: entries for section, entries in application.items() if entries}

    def _objects(self):
        key = {"id": "string"}
        declared = {
            "Total": {"key": key, "initial": self.random.randrange(3), "history": self.chance(0.3)},
            "Mean": {"key": key, "window": seconds(self.random.randint(1, 6))},
            "Pair": {"key": {**key, "part": "long"}, "type": "long"},
            "Thing": {
                "key": key,
                "attributes": {"level": {"type": "string", "initial": "b"}, "size": {"type": "long", "initial": 1}},
            },
        }
        for name in self.objects:
            expire = {"expire": seconds(self.random.randint(2, 8))} if self.chance(0.35) else {}
            self.application["entities" if name == "Thing" else "measures"][name] = declared[name] | expire

    def _sources(self):
        sources = self.application["sources"] = {}
        for name in ["north", "east"][: self.random.randint(1, 2)]:
            sources[name] = {"topic": name, "format": "json", "types": [*SENSED, "SubA"]}
            if self.chance(0.25):
                sources[name]["dedupe"] = seconds(self.random.randint(1, 8))
        if "Thing" in self.objects and self.chance(0.4):
            sources["list"] = {"topic": "list", "format": "json", "table": "Thing"}

    def _correlation(self):
        types = self.random.sample(SENSED + self.derived, self.random.randint(2, 3))
        k, j = e.name("k"), e.name("j")

        def band(key, listed=types):
            return {"match": dict.fromkeys(listed, key)}

        def bridged():
            first, bridge, last = self.random.sample(SENSED + self.derived, 3)
            if self.chance(0.3):
                return {
                    "bands": [band(k, [first, bridge]), band(j, [bridge, last]), band(e.name("m"), [bridge, first])]
                }
            return {"bands": [band(k, [first, bridge]), band(j, [bridge, last])]}

        plain = [name for name, other in self.application["correlations"].items() if "each" not in repr(other)]
        declared = self.one_of(
            lambda: band(k),
            lambda: band(
                self.random.choice([j, e.name("g"), [e.name("g"), k], e.binary(e.name("n"), "%", e.literal(2))])
            ),
            lambda: {"match": {"A": k, "SubA": e.name("g"), **dict.fromkeys(types, k)}},
            lambda: {"match": {**dict.fromkeys(types, k), types[0]: {"each": e.name("ks")}}},
            lambda: {"bands": [{**band(k), "knowledge": "Alike"}]},
            bridged,
            bridged,
            lambda: {"bands": [band(j, ["A", "C"]), {"references": {"A": None, "B": e.name("ref")}}]},
            *[plain and (lambda: {"bands": [{"set": plain[0]}, band(e.name("m"), types[:2])]})] * 3,
        )
        if self.theme == "merges":
            declared = {"bands": [band(k, ["A", "C", *self.derived[:1]]), band(j, ["B", "C"])]}
        declared["expire"] = "never" if self.chance(0.2) else seconds(self.random.choice([1, 2, 3, 5, 8, 20]))
        if self.theme == "merges" and self.chance(0.7):
            declared["expire"] = seconds(30)
        if len(declared.get("bands", ())) > 1 and self.chance(0.4):
            declared["partition_by"] = "g"
        if self.chance(0.3):
            listed = self._types_of({**self.application["correlations"], "": declared}, "")
            chosen = self.random.sample(listed, self.random.randint(1, 2))
            declared["complete"] = {name: self.random.randint(1, 3) for name in chosen}
            if self.chance(0.4):
                declared["linger"] = seconds(self.random.randint(1, 3))
        return declared

    @staticmethod
    def _types_of(correlations, name):
        bands = bands_of({"correlations": correlations}, name)
        return list(dict.fromkeys(kind for band in bands for kind in band.get("match") or band["references"]))

    def _add_rule(self, rule):
        rules = self.application["rules"]
        rules[f"{self.random.choice('fmr')}-{len(rules)}"] = rule | ({"enabled": False} if self.chance(0.02) else {})

    def _rules(self):
        correlations = self.application["correlations"]
        correlation = self.random.choice(list(correlations)) if self.chance(0.95 if self.theme else 0.7) else None
        types = self._types_of(correlations, correlation) if correlation else [*SENSED, "SubA", *self.derived * 2]
        maker = PatternMaker(self.random, self.application, correlation, types, self.objects, self.theme)
        if self.chance(0.1 if self.theme else 0.3):
            visible = Visible(counted=maker.around.counted, objects=maker.around.objects).with_event()
            rule = {"event": self.random.choice(types), **({"correlation": correlation} if correlation else {})}
            rule |= {"when": self.condition(visible)} if self.chance(0.7) else {}
            self._add_rule(rule | maker.signal_options() | {"then": self._steps(visible)})
            return
        pattern = written = maker.make()
        if self.chance(0.4):
            written = f"Pattern{len(self.application['patterns'])}"
            self.application["patterns"][written] = pattern
        for _ in range(self.random.choice([1, 2, 2, 6]) if isinstance(written, str) else 1):
            signals = [name for name, node in pattern["nodes"].items() if "signal" in node]
            then = {
                name: self._steps(maker.visible(pattern["nodes"][name]["after"]).with_names(OUTPUTS))
                for name in self.random.sample(signals, len(signals))
            }
            arguments = {name: self.constant(kind) for name, kind in INPUTS.items() if self.chance(0.7)}
            self._add_rule(
                {"pattern": written, "with": arguments, "then": then[signals[0]] if len(then) == 1 else then}
            )

    def _steps(self, visible, depth=0):
        steps = [self._report(visible)]
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            repeated = self.chance(0.2)
            inner = visible.with_names({"item": "text"}) if repeated else visible
            step = self.one_of(
                lambda inner=inner: self._report(inner),
                *[self.derived and (lambda inner=inner: self._feed(self.random.choice(self.derived), inner))] * 2,
                self.objects and (lambda inner=inner: self._update(self.random.choice(self.objects), inner)),
                depth < 2 and (lambda inner=inner: self._do(inner, depth)),
            )
            if repeated:
                step["for_each"] = self.plain("texts", visible)
            if "when" not in step and self.chance(0.3):
                step["when"] = self.condition(inner, 1)
            steps.insert(self.random.randint(0, len(steps)), step)
        return steps

    def _report(self, visible):
        """An event that no rule reads, and that shows much of what the rule saw."""
        values = {"tag": f"tag{self.random.randrange(1000)}", "real": self.double(visible), "text": self.text(visible)}
        if self.chance(0.4):
            values["money"] = self.decimal(visible)
        if visible.times:
            values["then"] = self.random.choice(visible.times)
        if visible.counted and self.chance(0.4):
            values["all"] = self.aggregate(visible, ["collect"], "nm")
        return {"emit": "Out", "with": values}

    def _feed(self, name, visible):
        """An event that rules read. `n` rises and is bounded, so that most circles end."""
        count = e.name("n") if any(value.source == "n" for value, _ in visible.values) else self.plain("long", visible)
        values = {"n": e.binary(count, "+", e.literal(1))}
        for attribute in self.random.sample(["k", "g", "j", "m"], self.random.randrange(4)):
            values[attribute] = self.plain(ATTRIBUTES[attribute], visible)
        return {"emit": name, "when": e.binary(count, "<", e.literal(self.random.randint(2, 5))), "with": values}

    def _update(self, name, visible):
        step = {"update": name, "key": dict(zip(("id", "part"), self.key(name, visible), strict=False))}
        amount = self.plain("long", visible)
        if self.chance(0.12):
            return step | {"delete": True}
        if name == "Thing":
            return step | {
                "set": {"size": amount, **({"level": self.plain("text", visible)} if self.chance(0.5) else {})}
            }
        return step | {"sample" if name == "Mean" else self.random.choice(["add", "set"]): amount}

    def _do(self, visible, depth):
        steps = self._steps(Visible(objects=visible.objects).with_inputs({"u": "long", "text": "text"}), depth + 1)
        name = f"Action{len(self.application['actions'])}"
        inputs = {"u": {"type": "optional<long>"}, "text": {"type": "optional<string>", "default": "c"}}
        self.application["actions"][name] = {"inputs": inputs, "steps": steps}
        return {
            "do": name,
            "with": {"u": self.long(visible), **({"text": self.plain("text", visible)} if self.chance(0.6) else {})},
        }

    def _services(self):
        application, services = self.application, {}
        if self.chance(0.5):
            for rule in application["rules"]:
                if name := self.random.choice(["alpha", "omega", None]):
                    services.setdefault(name, {"rules": []})["rules"].append(rule)
        if self.chance(0.15):
            takes, emits = [self.random.choice(SENSED)], ["D", "Out"]
            services["n-echo"] = {"python": "tests.properties.python_services:echo", "takes": takes, "emits": emits}
        simple = [name for name, declared in application["correlations"].items() if "match" in declared]
        if simple and self.chance(0.15):
            takes = self._types_of(application["correlations"], simple[0])
            function = "tests.properties.python_services:tally"
            services["n-tally"] = {"python": function, "takes": takes, "emits": ["Out"], "correlation": simple[0]}
        for service in services.values():
            if self.chance(0.35):
                service["from"] = self._origins(services)
        application["services"] = services
        if has_circle_through_services(application):
            application["services"] = {}

    def _origins(self, services):
        sources = [name for name, source in self.application["sources"].items() if "table" not in source]
        return [self.random.choice(sources), *(name for name in services if self.chance(0.6))]

    def _sinks(self):
        if self.chance(0.3):
            some = {"types": self.random.sample(["A", "D", "Out", "Fact"], 2), "topic": "some"}
            some |= {"from": self._origins(self.application["services"])} if self.chance(0.5) else {}
            self.application["sinks"] = {"some": some, "all": {"types": ["Out", *DERIVED], "topic": "all"}}


def has_circle_through_services(application):
    """Errs toward yes: it takes every type and object that a rule's text names before or after `emit` and `update`."""
    reads, makes = {}, {}

    def text_of(part):
        text = repr(part)
        named = {**application["patterns"], **application["actions"]}
        return text + "".join(text_of(named[name]) for name in re.findall(r"'(?:pattern|do)': '(\w+)'", text))

    for name, rule in [*application["rules"].items(), *application["services"].items()]:
        if "rules" in rule:
            continue
        service = next((s for s, written in application["services"].items() if name in written.get("rules", [s])), "")
        correlation = (rule if "python" in rule else long_form(application, rule)[0]).get("correlation")
        text = text_of(rule) + repr(bands_of(application, correlation) if correlation else "")
        made = r"'(?:emit|update)': '(\w+)'"
        unit = service, correlation or name
        makes.setdefault(unit, set()).update(re.findall(made, text), rule.get("emits", ()))
        reads.setdefault(unit, set()).update(re.findall(r"\b[A-Z]\w*", re.sub(made, "", text)))
    feeds = {
        unit: {other for other in reads for made in makes[unit] if reads[other] & set(_names_for(application, made))}
        for unit in makes
    }
    for _ in feeds:
        feeds = {unit: fed.union(*(feeds[other] for other in fed)) for unit, fed in feeds.items()}
    return any(unit in feeds[other] and unit[0] != other[0] for unit in feeds for other in feeds[unit])


def _names_for(application, made):
    return () if made == "Out" else lineage(application, made) if made in application["events"] else (made,)
