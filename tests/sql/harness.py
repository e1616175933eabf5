"""Compiles SQL beside a few event types, and runs it on the local driver or on a simulated cluster."""

import os
import tempfile
from pathlib import Path

from rejoinder.compiler.build import compile_folder
from rejoinder.formats.provenance import facts
from rejoinder.kernel.context import Failure
from rejoinder.local.driver import Driver
from rejoinder.model.problems import InvalidApplication
from rejoinder.model.times import SECOND
from tests.properties.simulation import Cluster

START = 1_767_225_600 * SECOND
TYPES = """
events:
  T: {fields: {k: optional<string>, v: optional<long>, w: long}}
  U: {fields: {k: optional<string>, v: optional<long>, w: long}}
"""


def seeds(usual):
    """`PROPERTY_SEEDS=5000` asks for that many, and `PROPERTY_SEEDS=17:18` for a range."""
    return range(*map(int, os.environ.get("PROPERTY_SEEDS", str(usual)).split(":")))


def compile_sql(sql, yaml=TYPES):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.yaml").write_text(yaml)
        Path(folder, "app.sql").write_text(sql)
        return compile_folder(Path(folder))


def problems_of(sql, yaml=TYPES):
    try:
        return compile_sql(sql, yaml).warnings
    except InvalidApplication as invalid:
        return invalid.problems


def native(events):
    """From (second, type, attribute, …)."""
    return [(kind, START + round(at * SECOND), f"e{n}", *values) for n, (at, kind, *values) in enumerate(events)]


def plain(outputs):
    """(second, type, attribute, …) for a response, and (second, "dead letter", reason) for a failure."""
    return [
        ((output.order[0] - START) / SECOND, "dead letter", output.reason)
        if isinstance(output, Failure)
        else ((output.event[1] - START) / SECOND, output.event[0], *output.event[3:])
        for output in outputs
    ]


def drive(compiled, events, until=0, close=False, partitions=1):
    driver = Driver(compiled.program, [compiled.envelopes], partitions)
    assert not driver.feed(0, range(len(events)), native(events), START + 10**6 * SECOND)
    return [*driver.advance(), *driver.close(START + until * SECOND, settle=close)], driver


def run(sql, events, yaml=TYPES, **options):
    return plain(drive(compile_sql(sql, yaml), events, **options)[0])


def assert_same_on_clusters(compiled, events, until, seed):
    """Even ids, causes and order are those of one partition with no crash."""
    expected = [
        (list(output.event), output.order[0], facts(output))
        for output in drive(compiled, events, until)[0]
        if not isinstance(output, Failure)
    ]
    (source,) = compiled.program.sources
    for options in ({"partitions": 1, "restless": True}, {"partitions": 3, "crashes": 0.05}):
        topics = {(source, 0): native(events)}
        cluster = Cluster(compiled.program, topics, START + until * SECOND, seed=seed, **options).run()
        responses = sorted(cluster.responses, key=lambda response: response.order)
        assert [(list(r.event), r.order[0], facts(r)) for r in responses] == expected, options
    assert len({event[2] for event, *_ in expected}) == len(expected)
