"""`rejoinder history`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rejoinder.cli import deploying, inquiring
from rejoinder.cli.deploying import instant_text, printable, version_data
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.files import Files
from rejoinder.model.secrets import WITHHELD
from rejoinder.model.times import format_time

if TYPE_CHECKING:
    from rejoinder.cluster.versions.ledger import Ledger, Version
    from rejoinder.cluster.versions.store import Versions


def history(
    app: App,
    version: Annotated[int | None, typer.Argument(metavar="[VERSION]", help="Show what this one changed.")] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write that version's files, or the latest's, to a new folder.")
    ] = None,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """List the deployed versions, or show one."""
    with clear_errors():
        versions = deploying.versions_of(load(app, params), brokers)
        every = versions.history()
        if export:
            chosen = versions.version(max(1, len(every)) if version is None else version)
            print(f"Version {chosen.number} is in {_export(chosen.files, export, versions.name)}")
            if any(WITHHELD in text for text in chosen.files.texts.values()):
                print(
                    f"A version holds no secrets. Before a worker delivers with these files, replace each {WITHHELD}."
                )
        elif version is None:
            lines = _listed(every) if every else ["No version yet: the first worker or `deploy` stores one."]
            inquiring.answer([*map(version_data, every)], [*lines, *_rescales(versions.topic.ledger)], as_json)
        else:
            inquiring.answer(*_shown(versions, versions.version(version)), as_json)


def _listed(every: list["Version"]) -> Iterator[str]:
    from rejoinder.inquiry.text import table

    rows, current = [], max(version.number for version in every if version.in_effect)
    for version in reversed(every):
        data = version_data(version)
        state, time = (
            "replaced" if version.number < current and not version.is_skipped else data["state"],
            data["time"][:19] + "Z",
        )
        state += f", {version.warmth.percent}%" if state == "warming" and version.warmth else ""
        rows.append([version.number, time, printable(version.author), instant_text(version), state])
        rows[-1].append(printable(version.message))
    return table(["version", "deployed", "by", "event time from", "state", "message"], rows)


def _rescales(ledger: "Ledger") -> Iterator[str]:
    for rescale in reversed(ledger.rescales):
        when, state = format_time(rescale.time)[:19], "" if rescale.number <= ledger.epoch.number else " (not done yet)"
        change = f"from {rescale.before} to {rescale.partitions} tasks"
        yield f"Rescaled {change} by {printable(rescale.author)} at {when}Z{state}."


def _shown(versions: "Versions", version: "Version") -> tuple[dict[str, Any], list[str]]:
    from rejoinder.compiler.changes import Changes, describe

    number, data, changes = version.number, version_data(version), Changes()
    if number > 1:
        changes = describe(versions.compiled(version.follows), versions.compiled(number), version.reset, version.warm)
    data |= {"entries": [entry._asdict() for entry in changes.entries], "files": version.files.texts}
    lines = [f"Version {number}, by {version.author} at {data['time']}", *filter(None, [version.message]), ""]
    if version.warmth:
        lines[-1:-1] = filter(None, [f"Warmed: {version.warmth}", version.warmth.shortfall])
    return data, [*map(printable, [*lines, *(changes.lines() or sorted(version.files.texts))])]


def _export(files: Files, folder: Path, name: str) -> Path:
    """Includes from outside the application keep their place, so it then lies deeper. Gives the application's path."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        fail(f"{folder} is not an empty folder")
    depth = max((Path(path).parts.count("..") for path in files.texts), default=0)
    root = folder.joinpath(*Path(files.origin).parts[1:][-depth:] if depth else ())
    texts = {Path(os.path.normpath(root / path)): text for path, text in files.texts.items() if path[-1:] != "/"}
    if files.params is not None:
        texts[folder / ".params.yaml"] = files.params  # hidden, or it would be loaded as a part of the application
    if outside := [path for path in texts if not path.resolve().is_relative_to(folder.resolve())]:
        fail(f"this version of `{name}` names a file outside its folders: {printable(str(outside[0]))}")
    try:
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        fail(f"cannot write to {folder}: {error.strerror}")
    return root / files.entry
