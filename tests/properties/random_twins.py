"""Random rules that differ only in the lengths of their timers, and so share their state."""

from dataclasses import replace

from tests.properties.random_applications import ApplicationMaker
from tests.properties.random_patterns import OUTPUTS, PatternMaker
from tests.reference import expressions as e
from tests.reference.events import seconds

LENGTHS = ("soon", "late")


class TwinPatternMaker(PatternMaker):
    def make(self):
        self.around = replace(self.around, counted=())  # a rule with an aggregate has no twin
        pattern = super().make()
        pattern["inputs"] |= {name: {"type": "duration"} for name in LENGTHS}
        return pattern

    def _node(self, name):
        if not self._timers():
            return self._timer(name)
        return self.random.choice([self._event, self._cases, self._check, self._timer])(name)

    def _timers(self):
        return [name for name, node in self.nodes.items() if "timer" in node]

    def condition(self, visible, depth=None):
        other = e.literal(self.constant("long")) if self.chance(0.7) else self.plain("long", visible)
        return e.binary(self.plain("long", visible), self.random.choice(["<", ">=", "!="]), other)

    def deadline(self, visible):
        return e.given(self.random.choice(LENGTHS))

    def _signal(self):
        after = self.random.choice(self._timers())
        visible = self.visible(after, at_hand=True)
        outputs = {name: self.plain(kind, visible) for name, kind in OUTPUTS.items()}
        return {"after": after, "signal": outputs} | self.signal_options()


class TwinApplicationMaker(ApplicationMaker):
    def _correlation(self):
        """Nor has a rule in a set whose sessions can merge."""
        while len((declared := super()._correlation()).get("bands", ())) > 1:
            pass
        return declared

    def _rules(self):
        correlations, patterns = self.application["correlations"], self.application["patterns"]
        correlation, title = self.random.choice(list(correlations)), f"Pattern{len(patterns)}"
        types = self._types_of(correlations, correlation)
        maker = TwinPatternMaker(self.random, self.application, correlation, types, self.objects, self.theme)
        patterns[title] = maker.make()
        signals = [name for name, node in maker.nodes.items() if "signal" in node]
        keys = self.random.choice(["a", "ab", "abc"])
        for _ in range(self.random.choice([2, 3, 12])):
            then = {name: self._steps(maker.around.with_names(OUTPUTS)) for name in signals}
            arguments = {name: seconds(self.random.randint(1, 8)) for name in LENGTHS}
            arguments["which"] = self.random.choice(keys)
            self._add_rule({"pattern": title, "with": arguments, "then": then if len(then) > 1 else then.popitem()[1]})
