"""`rejoinder init`."""

import re
import shlex
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import fail
from rejoinder.cli.run import check_encoding
from rejoinder.model.problems import counted

if TYPE_CHECKING:
    from rejoinder.scaffold.drafts import ApplicationDraft
    from rejoinder.scaffold.in_files import FileRecords
    from rejoinder.scaffold.in_topics import TopicRecords

_STARTER = ("app.yaml", "events.jsonl", "tests/orders.yaml")
_MOST_SHOWN = 3
_LONGEST_LINE = 300


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.", show_default=False)],
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Write the types and a source for this file.")
    ] = None,
    topic: Annotated[
        str | None, typer.Option("--from-topic", metavar="TOPIC", help="The same for a topic's schemas or records.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of the file, as for `run`.")] = None,
    brokers: Brokers = None,
) -> None:
    """Write a small working application: an example with a test, or one that reads your own records."""
    if file and topic:
        fail("give --from or --from-topic, but not both")
    _need_room(folder, ["app.yaml"])
    if file:
        check_encoding(encoding)
        _from_file(folder, file, encoding)
    elif topic:
        with clear_errors():
            _from_topic(folder, topic, brokers)
    else:
        _write(folder, {name: files("rejoinder").joinpath("starter", name).read_bytes() for name in _STARTER})
        _suggest(("run", folder, folder / "events.jsonl"), ("test", folder), ("dev", folder))


def _from_file(folder: Path, file: Path, encoding: str | None) -> None:
    from rejoinder.scaffold.in_files import FileRecords

    if file.exists() and not (file.is_file() or file.is_dir()):
        fail(f"{file} is read several times, so it must be a file and no pipe")
    records = FileRecords(str(file), encoding)
    draft = _draft(folder, file.name.partition(".")[0], records)
    _finish(folder, draft, records, {})
    options = ("--encoding", encoding) if encoding else ()
    _suggest(("check", folder), ("run", folder, "--source", draft.source, file, *options))


def _from_topic(folder: Path, topic: str, brokers: str | None) -> None:
    from rejoinder.cluster.settings import read_settings
    from rejoinder.compiler.build import compile_files
    from rejoinder.formats.envelope.writing import envelope
    from rejoinder.scaffold.fitting import Refusal, widen
    from rejoinder.scaffold.in_topics import TopicRecords

    records = TopicRecords(read_settings(brokers), topic)
    draft = _draft(folder, topic, records)
    draft.topic = topic
    widen(draft, records)
    compiled = compile_files(draft.files)
    events = [event for event in records.read(compiled) if not isinstance(event, Refusal)]
    sample = b"".join(envelope(compiled.application, event) + b"\n" for event in events)
    _finish(folder, draft, records, {"events.jsonl": sample})
    _suggest(("run", folder, folder / "events.jsonl"), ("worker", folder))


def _draft(folder: Path, origin: str, records: "FileRecords | TopicRecords") -> "ApplicationDraft":
    from rejoinder.scaffold.drafts import ApplicationDraft, words_of
    from rejoinder.scaffold.fitting import choose_time
    from rejoinder.scaffold.survey import Survey

    source = "-".join(words_of(origin)).lower()[:60] or "records"
    source = source if re.match("(?!(sense|rules|respond)$)[a-z]", source) else f"from-{source}"
    form = records.format.name if "source" in records.format.uses else "json"
    draft = ApplicationDraft("-".join(words_of(folder.resolve().name)) or "app", source, source, form)
    try:
        survey = Survey(records.samples())
    except StopIteration:
        fail(f"no record of {origin} says what its fields are; for Protobuf, put its .proto file into an application")
    survey.fill(draft)
    if not draft.time and survey.first.kind != "envelope":
        choose_time(draft, records)
        if not draft.time and not records.have_timestamps:
            draft.remarks.append("No field was found to hold the time. Name one in the source, as in `time: at`.")
    return draft


def _finish(
    folder: Path, draft: "ApplicationDraft", records: "FileRecords | TopicRecords", more: Mapping[str, bytes]
) -> None:
    from rejoinder.scaffold.fitting import widen

    refused = widen(draft, records)
    _write(folder, {name: text.encode() for name, text in draft.files.texts.items()} | dict(more))
    lines = [f"The source gives {counted(len(draft.read), 'event type')}.", *draft.remarks]
    if draft.time:
        lines[0] += f" A record's time is its `{draft.time.path}`."
    lines += [f"{counted(len(refused), 'record')} cannot be read:"] if refused else []
    lines += [f"  {one.where}: {one.cause}" for one in refused[:_MOST_SHOWN]]
    for line in lines:
        print("".join(filter(str.isprintable, line))[:_LONGEST_LINE])


def _need_room(folder: Path, names: list[str]) -> None:
    if taken := [name for name in names if (folder / name).exists()]:
        fail(f"{folder / taken[0]} exists already, so nothing was written")


def _write(folder: Path, contents: Mapping[str, bytes]) -> None:
    _need_room(folder, list(contents))
    try:
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        fail(f"cannot write to {folder}: {error.strerror}")
    print(f"Wrote {', '.join(contents)} in {folder}.")


def _suggest(*commands: tuple[object, ...]) -> None:
    print("\nNext:\n")
    for command in commands:
        print(f"  rejoinder {shlex.join(map(str, command))}")
