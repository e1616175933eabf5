"""`rejoinder init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from rejoinder.cli.options import fail

_FILES = ("app.yaml", "events.jsonl", "tests/orders.yaml")


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.", show_default=False)]) -> None:
    """Write a small working application, with sample events and a test."""
    if taken := [name for name in _FILES if (folder / name).exists()]:
        fail(f"{folder / taken[0]} exists already, so nothing was written")
    try:
        for name in _FILES:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files("rejoinder").joinpath("starter", name).read_bytes())
    except OSError as error:
        fail(f"cannot write to {folder}: {error.strerror}")
    app, events = shlex.quote(str(folder)), shlex.quote(str(folder / "events.jsonl"))
    print(f"Wrote {', '.join(_FILES)} in {folder}. Next:\n")
    print(f"  rejoinder run {app} {events}\n  rejoinder test {app}\n  rejoinder dev {app}")
