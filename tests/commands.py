"""Runs commands and small applications in this process, which is many times quicker than starting one."""

import io
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

from rejoinder.cli.main import main
from rejoinder.model.times import format_time, parse_duration, parse_time

START = parse_time("2026-03-01T00:00:00Z")


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def envelopes(self):
        return [json.loads(line) for line in self.out.splitlines()]


def rejoinder(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with patch.multiple(sys, argv=["rejoinder", *map(str, arguments)], stdout=out, stderr=err), patch("gc.freeze"):
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
    return Done(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def write_application(folder, text, events=(), files=None):
    """Each event is (offset, type, attributes). Gives the path of their file."""
    for name, content in {"app.yaml": text, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(content))
    lines = (
        {"type": kind, "time": format_time(START + parse_duration(at)), "id": f"e{number}", "data": data}
        for number, (at, kind, data) in enumerate(events, 1)
    )
    (folder / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder / "events.jsonl"


def run(text, events, *options, files=None):
    with tempfile.TemporaryDirectory() as folder:
        return rejoinder("run", folder, write_application(Path(folder), text, events, files), *options)


def responses(text, events, *options, files=None):
    """As (seconds, type, attributes…). There must be no dead letter."""
    done = run(text, events, *options, files=files)
    assert done.status == 0, done.err
    return [((parse_time(e["time"]) - START) / 1e6, e["type"], *e["data"].values()) for e in done.envelopes]


def on_folder(command, text, *options, files=None):
    with tempfile.TemporaryDirectory() as folder:
        write_application(Path(folder), text, (), files)
        done = rejoinder(command, folder, *options)
    return Done(done.status, done.out.replace(folder + "/", ""), done.err.replace(folder + "/", ""))
