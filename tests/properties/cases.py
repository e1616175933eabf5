"""A seed's application and events, what the reference makes of them, and the same in the engine's terms."""

import json
import os
import tempfile
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random

from rejoinder.compiler.build import compile_folder
from tests.properties.random_applications import LATENESS, SENSED, ApplicationMaker
from tests.properties.random_calendars import CalendarApplicationMaker
from tests.properties.random_expressions import Expressions
from tests.properties.random_twins import TwinApplicationMaker
from tests.reference.evaluator import Run, TooBusy
from tests.reference.events import SECOND, Duration, Event, fields_of, lineage
from tests.reference.expressions import Expression
from tests.reference.objects import Update

START = 1_767_225_600 * SECOND
WITH_CALENDARS = 1_000_000  # the first such seed
_ALWAYS_EXPRESSIONS = ("when", "cases", "match", "references", "silence_per")


def seeds(usual):
    """`PROPERTY_SEEDS=5000` asks for that many, and `PROPERTY_SEEDS=17:18` for a range."""
    return range(*map(int, os.environ.get("PROPERTY_SEEDS", str(usual)).split(":")))


def with_special_seeds(numbers):
    """Adds a fifth as many negative seeds, whose rules are twins, and a seventh as many with calendars."""
    twins = (-1 - seed for seed in numbers[: len(numbers) // 5 + 1])
    return [*numbers, *twins, *(WITH_CALENDARS + seed for seed in numbers[: len(numbers) // 7 + 1])]


@dataclass
class Case:
    application: dict
    partitions: dict  # by source and number: (time, event or update) as they arrive
    until: int
    reference: Run

    @cached_property
    def text(self):
        lines = []
        for section, entries in self.application.items():
            lines += [f"{section}:", *(f"  {name}: {as_yaml(entry)}" for name, entry in entries.items())]
        return "\n".join(lines) + "\n"

    @cached_property
    def compiled(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "app.yaml").write_text(self.text)
            return compile_folder(Path(folder))

    def events(self, source, number):
        """One source partition, as the engine holds events."""
        return [self._native(source, time, item) for time, item in self.partitions[source, number]]

    def _native(self, source, time, item):
        if isinstance(item, Event):
            attributes = self.compiled.application.types[item.type].attributes
            return (item.type, time, item.id, *(item.data[name] for name in attributes))
        table = self.compiled.program.sources[source].table
        if item.operation == "delete":
            return (table.delete.name, time, "row", *item.key)
        return (table.put.name, time, "row", *item.key, item.value["level"], item.value["size"])

    def as_handled(self, handled_at):
        """The case that the reference is given where events were late: with the times at which they were taken in."""
        partitions = {
            name: [(handled_at[name][offset], item) for offset, (_, item) in enumerate(entries)]
            for name, entries in self.partitions.items()
        }
        return replace(self, reference=Run(self.application, 20_000).play(in_order(partitions), self.until))

    def expected(self):
        return [(e.time, rule, e.type, list(e.data.values()), sinks) for rule, e, sinks in self.reference.responses]


def as_yaml(value, expression=False):
    """`expression` says that this place always holds one, so that it needs no `=`."""
    if isinstance(value, dict):
        entries = (f"{key}: {as_yaml(part, expression or key in _ALWAYS_EXPRESSIONS)}" for key, part in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_yaml(entry, expression) for entry in value)}]"
    if isinstance(value, Expression):
        return json.dumps(value.source if expression else "=" + value.source)
    return str(value) if isinstance(value, Duration | Decimal) else json.dumps(value)


@lru_cache(maxsize=1000)
def case_for(seed):
    random = Random(seed)
    while True:
        theme = [None, None, "merges", "timers"][seed % 4]
        theme, maker = ("timers", TwinApplicationMaker) if seed < 0 else (theme, ApplicationMaker)
        if seed >= WITH_CALENDARS:
            theme, maker = ["merges", "timers"][seed % 4 // 2], CalendarApplicationMaker
        application = maker(random, theme).make()
        partitions = _random_partitions(random, application, theme)
        inputs = in_order(partitions)
        until = inputs[-1][0] + random.choice([0, 2, 12]) * SECOND
        try:
            return Case(application, partitions, until, Run(application).play(inputs, until))
        except TooBusy:
            continue  # a circle that does not end


def in_order(partitions):
    """By time, source, partition and offset: the sort is stable."""
    return sorted((entry for name in sorted(partitions) for entry in partitions[name]), key=lambda entry: entry[0])


def _random_partitions(random, application, theme):
    values = Expressions(random)
    sources = application["sources"]
    partitions = {(name, number): [] for name in sources for number in range(random.randint(1, 3))}
    time, ids = START + random.randrange(12) * SECOND, ["nobody"]
    for number in range(random.randint(15, 45)):
        time += random.choice([0, 0, 0, 1, 1, 1, 2, 3, 7]) * SECOND
        source, partition = random.choice(list(partitions))
        if "table" in sources[source]:
            row = {"level": values.constant("text"), "size": values.constant("long")}
            item = Update("Thing", (values.constant("text"),), "delete" if values.chance(0.2) else "set", row)
        else:
            item = _random_event(values, application, time, f"e{number}", ids, source)
            if theme == "merges":  # more keys, so that sessions grow apart before they are linked
                item.data |= {"k": random.choice("abcde"), "j": random.randrange(6)}
        partitions[source, partition].append((time, item))
    for (source, _), entries in partitions.items():
        if "table" not in sources[source]:
            entries.sort(key=lambda entry: entry[0] + random.randint(0, LATENESS // SECOND) * SECOND)
    return partitions


def _random_event(values, application, time, event_id, ids, source):
    kind = values.random.choice([*SENSED, *SENSED, "SubA"])
    data = {name: declared.get("default") for name, declared in fields_of(application, kind).items()}
    data |= {"k": values.constant("text"), "g": values.random.choice("aab"), "n": values.constant("long")}
    data |= {"x": values.constant("double"), "p": values.constant("decimal")}
    for name, value in (
        ("j", values.constant("long")),
        ("m", values.constant("long")),
        ("ref", values.random.choice(ids[-4:])),
    ):
        data[name] = value if values.chance(0.8) else None
    for name, kinds in (("ks", "texts"), ("ns", "longs")):
        data[name] = values.constant(kinds) if values.chance(0.85) else []
    if kind == "C":
        event_id = data["serial"] = f"c{values.random.randrange(4)}"
    ids.append(event_id)
    return Event(lineage(application, kind), time, event_id, data, source)
