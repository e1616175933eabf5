"""Random well-typed expressions."""

from dataclasses import dataclass, replace
from decimal import Decimal

from tests.reference import expressions as e
from tests.reference.events import seconds
from tests.reference.statistics import BY_A_KEY, WITH_A_SHARE

KEYS = ["a", "b", "c"]
# Every event that rules read has these. Doubles are quarters, so that their sums are exact in any order.
ATTRIBUTES = {"k": "text", "g": "text", "j": "long", "n": "long", "m": "long", "x": "double", "p": "decimal"}
ATTRIBUTES |= {"ks": "texts", "ns": "longs"}
# What can stand in place of an aggregate, since it gives the same type.
_ALIKE = {
    "avg": ["var_pop", "variance", "stddev_pop", "stddev", "median", "percentile", "percentile"],
    "sum": ["percentile_disc"],
    **{name: ["max_by", "min_by", "any_value"] for name in ("min", "max", "first", "last")},
}


@dataclass(frozen=True)
class Visible:
    """What an expression can read where it stands."""

    values: tuple = ()  # (expression, kind)
    times: tuple = ()
    counted: tuple = ()  # the event types that aggregates can cover
    objects: tuple = ()

    def with_names(self, kinds):
        return replace(self, values=self.values + tuple((e.name(name), kind) for name, kind in kinds.items()))

    def with_inputs(self, kinds):
        return replace(self, values=self.values + tuple((e.given(name), kind) for name, kind in kinds.items()))

    def with_event(self):
        visible = self.with_names(ATTRIBUTES)
        return replace(visible, values=(*visible.values, (e.TYPE, "label")), times=(*self.times, e.time_of()))

    def with_node(self, path, kinds, timed=True):
        values = tuple((e.bound(path, name), kind) for name, kind in kinds.items())
        return replace(self, values=self.values + values, times=self.times + (e.time_of(path),) * timed)


class Expressions:
    def __init__(self, random):
        self.random = random

    def chance(self, share):
        return self.random.random() < share

    def one_of(self, *makers):
        """Calls one of the makers; those that are not possible here are false."""
        return self.random.choice([maker for maker in makers if maker])()

    def constant(self, kind):
        return {
            "long": self.random.randrange(5),
            "double": self.random.randrange(20) / 4,
            "decimal": Decimal(self.random.randrange(500)).scaleb(-2),
            "text": self.random.choice(KEYS),
            "texts": self.random.choices(KEYS, k=self.random.randint(1, 3)),
            "longs": [self.random.randrange(5) for _ in range(self.random.randint(1, 3))],
        }[kind]

    def plain(self, kind, visible):
        found = [value for value, its_kind in visible.values if its_kind == kind]
        return self.random.choice(found) if found else e.literal(self.constant(kind))

    def offers(self, kind, visible):
        return any(its_kind == kind for _, its_kind in visible.values)

    def aggregate(self, visible, functions, attributes=(None,)):
        where = None
        if self.chance(0.4):
            # Mostly the counted event alone; reading a bound one makes the engine take another path.
            outer = [(v, kind) for v, kind in visible.values if "." in v.source or "$" in v.source] * self.chance(0.3)
            counted = Visible().with_names(ATTRIBUTES)
            other = self.plain("long", Visible(tuple(outer)))
            where = e.binary(self.plain("long", counted), self.random.choice(["<", ">=", "!="]), other)
        within = seconds(self.random.randint(1, 8)) if self.chance(0.5) else None
        choose = self.random.choice
        function, second = choose(functions), None
        if function in _ALIKE and self.chance(0.75 if function == "avg" else 0.3):
            function = choose(_ALIKE[function])
        if function in BY_A_KEY or function in WITH_A_SHARE:
            second = choose("nmg" if function in BY_A_KEY else [0, 30, 50, 95, 100])
        counted = choose(visible.counted)
        return e.aggregate(function, counted, choose(attributes), where, within, second, excluding=self.chance(0.25))

    def key(self, name, visible):
        return [self.plain("text", visible), *([self.plain("long", visible)] if name == "Pair" else [])]

    def long(self, visible, depth=2):
        if depth <= 0 or self.chance(0.35):
            return self.plain("long", visible)
        choose = self.random.choice

        def inner():
            return self.long(visible, depth - 1) if self.chance(0.7) else e.literal(self.constant("long"))

        return self.one_of(
            lambda: e.binary(inner(), choose("+-*%"), inner()),
            lambda: self.one_of(
                lambda: e.coalesce(inner(), inner()),
                lambda: e.choice(self.condition(visible, depth - 1), inner(), inner()),
                lambda: e.call(choose(["round", "floor", "ceil"]), self.double(visible, depth - 1)),
                lambda: e.call("abs", inner()),
                lambda: e.call("len", e.call("distinct", self.plain("texts", visible))),
                lambda: e.index(self.plain("longs", visible), self.random.randrange(3)),
                lambda: e.over_list(
                    choose(["sum", "min", "max"]),
                    e.binary(e.name("i"), "+", self.plain("long", visible)),
                    self.plain("longs", visible),
                    e.binary(e.name("i"), ">", e.literal(1)) if self.chance(0.5) else None,
                ),
            ),
            visible.counted and (lambda: self.aggregate(visible, ["count"])),
            visible.counted and (lambda: self.aggregate(visible, ["sum", "min", "max", "first", "last"], "nm")),
            visible.counted and (lambda: self.aggregate(visible, ["count_distinct", "sum", "min", "max"], "jnm")),
            "Pair" in visible.objects and (lambda: e.read("Pair", self.key("Pair", visible))),
            "Thing" in visible.objects and (lambda: e.read("Thing", self.key("Thing", visible), "size")),
        )

    def double(self, visible, depth=2):
        measures = [name for name in visible.objects if name in ("Total", "Mean")]
        return self.one_of(
            lambda: self.plain("double", visible),
            depth > 0 and (lambda: e.binary(self.long(visible, depth - 1), "/", self.long(visible, 0))),
            visible.times and (lambda: e.call("seconds", e.binary(e.NOW, "-", self.random.choice(visible.times)))),
            visible.counted and (lambda: self.aggregate(visible, ["avg"], "nmx")),
            visible.counted and (lambda: self.aggregate(visible, ["sum", "max", "last"], "x")),
            measures and (lambda: e.read(self.random.choice(measures), [self.plain("text", visible)])),
        )

    def decimal(self, visible):
        if not self.offers("decimal", visible) or (visible.counted and self.chance(0.4)):
            return self.aggregate(visible, ["sum", "min"], "p") if visible.counted else e.literal(None)
        other = self.one_of(lambda: self.plain("decimal", visible), lambda: e.literal(self.constant("decimal")))
        return e.binary(self.plain("decimal", visible), self.random.choice("+-*"), other)

    def text(self, visible):
        return self.one_of(
            lambda: self.plain("text", visible),
            lambda: e.binary(e.call("upper", self.plain("text", visible)), "+", self.long(visible, 1)),
            self.offers("label", visible) and (lambda: self.plain("label", visible)),
            visible.counted and (lambda: self.aggregate(visible, ["first", "last", "max", "listagg"], "kg")),
            "Thing" in visible.objects and (lambda: e.read("Thing", self.key("Thing", visible), "level")),
        )

    def condition(self, visible, depth=2):
        choose = self.random.choice
        comparison = choose(["<", "<=", ">", ">=", "!=", "!=", "=="])
        if depth <= 0 or self.chance(0.45):
            other = self.long(visible, 0) if self.chance(0.3) else e.literal(self.random.randint(1, 3))
            return e.binary(self.long(visible, depth), comparison, other)

        def inner():
            return self.condition(visible, depth - 1)

        def exists():
            name = choose(visible.objects)
            return e.exists(name, self.key(name, visible))

        return self.one_of(
            lambda: e.logical(inner(), choose(["and", "or"]), inner()),
            lambda: e.negation(inner()),
            lambda: e.binary(self.double(visible, depth - 1), comparison, e.literal(self.constant("double"))),
            lambda: e.binary(self.plain("text", visible), choose(["==", "!="]), self.plain("text", visible)),
            lambda: e.binary(self.plain("text", visible), choose(["in", "not in"]), self.plain("texts", visible)),
            lambda: e.is_null(self.long(visible, depth - 1), choose(["==", "!=", "!="])),
            lambda: e.over_list(
                choose(["any", "all"]), e.binary(e.name("i"), comparison, e.literal(2)), self.plain("longs", visible)
            ),
            visible.objects and exists,
        )

    def deadline(self, visible):
        """A duration or a time; it may be null, now or past."""
        return self.one_of(
            lambda: seconds(self.random.randint(1, 6)),
            lambda: seconds(self.random.randint(1, 6)),
            lambda: e.binary(self.plain("long", visible), "*", e.literal(seconds(1))),
            lambda: e.binary(
                self.random.choice([e.NOW, *visible.times]), "+", e.literal(seconds(self.random.randrange(4)))
            ),
        )
