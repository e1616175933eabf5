"""The queries that are compared with Flink, and what Rejoinder answers to them.

In the files of `queries`, each stands after a line `-- name: what it asks`. A line `-- in Zone` sets its zone, and
`-- updates` marks a result that takes rows back. Both engines get the same text; Rejoinder also gets BOUND.
"""

import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from rejoinder.kernel.context import Failure
from rejoinder.local.driver import Driver
from rejoinder.model.times import DAY
from tests.flink.auctions import COLUMNS, LABELS
from tests.sql.harness import compile_sql

FOLDER = Path(__file__).with_name("queries")
BOUND = "SET 'table.exec.state.ttl' = '1000 d';"  # longer than the events last, so nothing is forgotten
_BESIDE_THE_STREAMS = """
entities:
  labels: {key: {id: long}, attributes: {label: {type: string, initial: ""}}}
rules:
  label: {event: Labelled, then: [{update: labels, key: {id: =id}, set: {label: =label}}]}
functions:
  count_char: {inputs: {text: string, letter: string}, value: 'len(text) - len(replace(text, letter, ""))'}
"""


class Question(NamedTuple):
    name: str
    zone: str
    query: str


def questions():
    found = []
    for path in sorted(FOLDER.glob("*.sql")):
        for name, text in re.findall(r"(?ms)^-- (\w+): .*?\n(.*?);$", path.read_text()):
            zone = re.search(r"(?m)^-- in (\S+)$", text)
            found.append(Question(name, zone[1] if zone else "UTC", text))
    for group in (FOLDER / "functions.txt").read_text().split("\n\n"):
        title, *calls = group.strip().splitlines()
        items = ",\n".join(f"{call} AS c{number}" for number, call in enumerate(calls))
        for zone in ("UTC", "Europe/Berlin") if "time" in title else ("UTC",):
            name = f"{title.strip('- ')} in {zone}" if zone != "UTC" else title.strip("- ")
            found.append(Question(name, zone, f"SELECT price, {items} FROM bid WHERE MOD(price, 7) = 0"))
    return found


def _declarations():
    lines = ["events:", "  Labelled: {fields: {id: long, label: string}}"]
    for kind, columns in COLUMNS.items():
        fields = ", ".join(f"{name}: {of}" for name, of in columns.items())
        lines.append(f"  {kind}: {{fields: {{{fields}, ts: timestamp}}, time: ts}}")
    return "\n".join(lines) + _BESIDE_THE_STREAMS


def answer(question, events):
    """The rows that are left at the end. Those that an updating result takes back come from a DSTREAM beside it."""
    start = f"{BOUND} SET 'table.local-time-zone' = '{question.zone}';\nCREATE STREAM Gained AS\n{question.query};"
    updates = "\n-- updates\n" in "\n" + question.query
    compiled = compile_sql(start + f"CREATE STREAM Lost AS DSTREAM(\n{question.query});" * updates, _declarations())
    labels = [("Labelled", events[0][1] - DAY, f"l{number}", number, label) for number, label in LABELS.items()]
    driver, fed = Driver(compiled.program, [compiled.envelopes], 3), [*labels, *events]
    assert not driver.feed(0, range(len(fed)), fed, events[-1][1] + DAY)
    outputs = [*driver.advance(), *driver.close(events[-1][1] + 1001 * DAY, settle=True)]
    assert not [output.reason for output in outputs if isinstance(output, Failure)]
    signs = {"Gained": 1, "Lost": -1}
    return final((signs[output.event[0]], output.event[3:]) for output in outputs)


def final(changes):
    """Of (1 or -1, row): the rows that remain, sorted."""
    counts = Counter()
    for sign, row in changes:
        counts[comparable(row)] += sign
    assert min(counts.values(), default=0) >= 0, "a row was taken back that was never given"
    return sorted(counts.elements(), key=repr)


def comparable(value):
    """Real numbers count to twelve digits."""
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, float | Decimal):
        rounded = float(f"{float(value):.12g}")
        return int(rounded) if rounded.is_integer() else rounded
    return value
