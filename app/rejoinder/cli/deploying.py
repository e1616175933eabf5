"""What `deploy`, `rollback` and `history` share."""

import getpass
import json
import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rejoinder.cli.options import fail
from rejoinder.model.files import Files
from rejoinder.model.times import format_time

if TYPE_CHECKING:
    from rejoinder.cluster.versions.ledger import Version
    from rejoinder.cluster.versions.store import Versions
    from rejoinder.cluster.versions.warmth import Warmth
    from rejoinder.compiler.build import Compiled
    from rejoinder.compiler.changes import Changes

Message = Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="Why, for `history`.")]
Author = Annotated[
    str | None, typer.Option(metavar="NAME", envvar="REJOINDER_AUTHOR", help="Default: your login name.")
]
Reset = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A rule or business object that loses its state; repeat it.")
]
Base = Annotated[
    str | None, typer.Option(metavar="N|latest", help="The version that you have seen; any later one refuses this.")
]
Restart = Annotated[bool, typer.Option("--restart", help="The workers are restarted with these files too.")]
Cold = Annotated[bool, typer.Option("--cold", help="What is new or reset starts empty, and is not built from history.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only print what would change.")]
Wait = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for it, beyond warming that advances.")
]


@dataclass(frozen=True)
class DeployOptions:
    message: str
    author: str | None
    reset: list[str]
    base: str | None
    restart: bool
    dry_run: bool
    wait: float
    as_json: bool
    cold: bool
    rolling_back: bool = False


def versions_of(own: "Compiled", brokers: str | None) -> "Versions":
    from rejoinder.cluster.settings import read_settings
    from rejoinder.cluster.versions.store import Versions

    return Versions(read_settings(brokers), own)


def carry_out(versions: "Versions", files: Files, request: DeployOptions) -> None:
    from rejoinder.cluster.errors import CannotRun

    base = _base(versions, request.base)
    changes = versions.describe(files, request.reset, request.rolling_back, request.cold)
    if not request.as_json:
        print(*_announcement(versions, changes, base, request), sep="\n", flush=True)
    try:
        version = _store(versions, files, changes, base, request)
    except CannotRun as error:
        if request.as_json:
            print(json.dumps(_changes_data(changes) | {"version": None, "refused": str(error)}))
        raise
    if not request.as_json and version and version.warmth and version.warmth.shortfall:
        print(_shortfall(versions, version))
    if request.as_json:
        print(json.dumps(_changes_data(changes) | {"version": version and version_data(version)}))
    elif changes or (version and not version.in_effect):
        print(_outcome(versions, version, changes) if version else "Nothing was deployed (--dry-run).")
    if version and version.instant is None and request.wait:
        raise typer.Exit(1)


def _base(versions: "Versions", given: str | None) -> int:
    if given is None or given == "latest":
        return len(versions.history())
    if not given.isdecimal():
        fail(f"--base takes a version's number or `latest`, not `{given}`")
    return int(given)


def _announcement(versions: "Versions", changes: "Changes", base: int, request: DeployOptions) -> list[str]:
    from rejoinder.compiler.own_parts import storable

    lines = [*map(printable, changes.lines())] or [f"Nothing to change: these files are version {base}."]
    if not changes and not request.rolling_back and storable(versions.own) != versions.own.files:
        lines.append("Addresses and credentials in the files are not compared; restart the workers to change them.")
    return lines


def _store(
    versions: "Versions", files: Files, changes: "Changes", base: int, request: DeployOptions
) -> "Version | None":
    """And waits for it. None in a dry run."""
    from rejoinder.cluster.versions.store import check

    author = request.author or login()
    if request.base is None:
        versions.check_overlap(files, author)
    check(changes, request.restart)
    if request.dry_run:
        return None
    version = versions.deploy(
        files, base, author, request.message, request.reset, request.restart, request.rolling_back, request.cold
    )
    return versions.wait(version.number, request.wait, _show_progress) if version.number > 1 else version


def _show_progress(warmth: "Warmth") -> None:
    if warmth.step != "delivered":
        print(f"Warming version {warmth.version}: {warmth}.", file=sys.stderr, flush=True)


def _shortfall(versions: "Versions", version: "Version") -> str:
    from rejoinder.compiler.warming import spared_among

    assert version.warmth and version.warmth.begins is not None
    history = (version.time if version.instant is None else version.instant) - version.warmth.begins
    spared = spared_among(versions.compiled(version.follows), version.warm, version.reset, history)
    kept = f" So {' and '.join(sorted(spared))} will go on with the state there is." if spared else ""
    return f"Note: {version.warmth.shortfall}.{kept}"


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that runs under a bare user id
        return "unknown"


def _outcome(versions: "Versions", version: "Version", changes: "Changes") -> str:
    later = f"\nWorkers take {' and '.join(changes.restart)} from their own files." if changes.restart else ""
    if version.number == 1:
        return "Version 1 is stored, and workers will start with it."
    if version.is_skipped:
        return f"Version {version.number} was skipped by a later one, and never takes effect."
    if version.obstacle:
        back = f"`rejoinder rollback APP {versions.topic.ledger.agreed}`"
        why = printable(version.obstacle)
        return f"Version {version.number} is stored, but waits in a worker: {why}, or go back with {back}.{later}"
    if version.instant is None and version.warmth:
        return f"Version {version.number} is stored, and warming: {version.warmth}. See `rejoinder status`.{later}"
    if version.instant is None:
        return (
            f"Version {version.number} is stored. It takes effect once every task of sense runs in a worker that "
            f"can run it; `rejoinder history` shows when.{later}"
        )
    if version.in_effect:
        return f"Version {version.number} is in effect, from {instant_text(version)} on.{later}"
    roles = ", ".join(dict.fromkeys(role for role, _ in versions.topic.ledger.awaited(version.number)))
    return f"Version {version.number} handles events from {instant_text(version)} on. Not there yet: {roles}.{later}"


def instant_text(version: "Version") -> str | None:
    from rejoinder.kernel.order import DAWN

    return None if version.instant is None else format_time(version.instant) if version.instant > DAWN else "the start"


def version_data(version: "Version") -> dict[str, Any]:
    instant = instant_text(version)
    return {
        "number": version.number,
        "author": version.author,
        "time": format_time(version.time),
        "message": version.message,
        "reset": list(version.reset),
        "instant": None if instant == "the start" else instant,
        "state": _state(version),
        "obstacle": version.obstacle or None,
        "warm": list(version.warm),
        "warming": _warmth_data(version.warmth) if version.warmth else None,
    }


def _warmth_data(warmth: "Warmth") -> dict[str, Any]:
    from rejoinder.kernel.order import DAWN

    return {
        "percent": warmth.percent,
        "records": warmth.records,
        "since": format_time(warmth.since) if warmth.since > DAWN else None,
        "cut_short_at": None if warmth.begins is None else format_time(warmth.begins),
    }


def _state(version: "Version") -> str:
    if version.is_warming and version.warmth:
        return "warming"
    if version.instant is None:
        return "skipped" if version.is_skipped else "stored"
    return "in effect" if version.in_effect else "changing over"


def _changes_data(changes: "Changes") -> dict[str, Any]:
    return asdict(changes) | {"entries": [entry._asdict() for entry in changes.entries]}


def printable(text: str) -> str:
    """Others wrote it, and it must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
