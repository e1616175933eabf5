"""Compiles CEDL text and runs events through the local driver."""

import tempfile
from pathlib import Path

from rejoinder.compiler.build import compile_folder
from rejoinder.kernel.context import Emitted
from rejoinder.local.driver import Driver
from rejoinder.model.times import SECOND

START = 1_767_225_600 * SECOND


def compile_texts(**files):
    """Each keyword is a file's suffix."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix, text in files.items():
            Path(folder, f"app.{suffix}").write_text(text)
        return compile_folder(Path(folder))


def native(events):
    """From (seconds, type, attributes)."""
    return [(kind, START + at * SECOND, f"e{n}", *values) for n, (at, kind, values) in enumerate(events)]


def outputs(compiled, events, until, partitions=1):
    driver = Driver(compiled.program, [compiled.envelopes], partitions)
    assert not driver.feed(0, range(len(events)), native(events), START + until * SECOND)
    return list(driver.close(START + until * SECOND))


def shown(responses):
    """As (seconds, type, attributes…)."""
    assert all(isinstance(response, Emitted) for response in responses), responses
    return [((r.event[1] - START) // SECOND, r.event[0], *r.event[3:]) for r in responses]
