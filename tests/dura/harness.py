"""Applications and events written as text. An event is a line: `SECONDS Type attribute=value …`."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.kernel.context import Failure
from rejoinder.kernel.order import NEVER
from rejoinder.local.driver import Driver
from rejoinder.model import values
from rejoinder.model.problems import InvalidApplication
from rejoinder.model.times import SECOND
from tests.properties.simulation import Cluster

START = 1_767_225_600 * SECOND
END = START + 3600 * SECOND


def compiled(dura, yaml="", **files):
    with tempfile.TemporaryDirectory() as folder:
        for suffix, text in {"dura": dura, "yaml": yaml, **files}.items():
            Path(folder, f"app.{suffix}").write_text(text, encoding="utf-8")
        return compile_folder(Path(folder))


def errors(dura, yaml="", **files):
    with pytest.raises(InvalidApplication) as raised:
        compiled(dura, yaml, **files)
    return [problem for problem in raised.value.problems if problem.severity == "error"]


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def event(app, number, time, name, data):
    return name, time, f"e{number}", *values.read_attributes(app.application.types[name], data)


def read_events(app, text):
    found = []
    for number, line in enumerate(lines(text)):
        seconds, name, *pairs = line.split()
        data = {pair.split("=")[0]: _value(pair.split("=")[1]) for pair in pairs}
        found.append(event(app, number, START + round(float(seconds) * SECOND), name, data))
    return found


class Run:
    def __init__(self, app, events, partitions=1):
        self.app, self.events = app, read_events(app, events) if isinstance(events, str) else events
        driver = Driver(app.program, [app.envelopes], partitions)
        assert not driver.feed(0, range(len(self.events)), self.events, NEVER // 2)
        outputs = list(driver.close(END))
        self.counts, self.pending = driver.counts, driver.pending_timers()
        self.failures = [output for output in outputs if isinstance(output, Failure)]
        self.responses = [output.event for output in outputs if not isinstance(output, Failure)]

    def data(self, response):
        return dict(zip(self.app.application.types[response[0]].attributes, response[3:], strict=True))

    def of(self, name):
        return [self.data(response) for response in self.responses if response[0] == name]

    def shown(self, *endings):
        """The responses whose types end so, without what every event of an action has."""
        shown = []
        for response in self.responses:
            if not endings or response[0].endswith(endings):
                data = self.data(response).items()
                pairs = (f"{k}={v}" for k, v in data if k not in ("instance", "parent", "deadline", "reason"))
                shown.append(" ".join([f"{(response[1] - START) / SECOND:g}", response[0], *pairs]))
        return shown

    def survives(self, seed=0, **cluster):
        """The same comes out of a cluster that crashes, and once all is over no state is left."""
        topics = {("events", 0): self.events}
        settings = cluster or {"partitions": 3, "crashes": 0.05, "restless": True}
        done = Cluster(self.app.program, topics, END, seed=seed, **settings).run()
        in_order = sorted(done.responses, key=lambda response: response.order)
        assert json.dumps([r.event for r in in_order], default=str) == json.dumps(self.responses, default=str)
        assert len({response.order for response in in_order}) == len(in_order)
        assert len(done.failures) == len(self.failures)
        rows = [row for changelog in done.changelogs.values() for row in changelog]
        assert not [row for row in rows if re.match(rb".{2,3}(query |actions |chunk)(?!.* reads )", row, re.S)]
        return self


def run(dura, yaml, events, **files):
    return Run(compiled(dura, yaml, **files), events).survives()
