"""The examples in README.md and docs/ work.

What a fenced block gets depends on how it is written:

    yaml with `events`               begins an application. With `rules` too, it is an example
    yaml that begins `# continued`,  an example that is one more file of the page's latest application
    cedl, sql, dura
    yaml that begins `# tests/NAME`  a test file for the example before it: `rejoinder test` must pass
    other yaml, json, python         must parse; test_docs_python.py runs the Python
    sh, bash, console                each `rejoinder` command must exist and have the options used. Those that need
                                     no broker are run in order, beside a copy of topologies/ and schemas/, if the
                                     application and files that they name are there

An example that no test file follows needs a run in tests/examples/PAGE.yaml, under a phrase from its text:

    given, records   events as lines, and the files of sources by name
    responses        all responses, by time and then by type. The attributes that are listed are compared
    options, only    further options of `rejoinder run`; a pattern for the types of the responses that count
    application      YAML to add to the example
    file             for a block of Python: its file's name in that application

In a table whose first columns are `example` and `gives`, each expression must give that value. Relative links must lead
to a file, and to a heading if they name one.
"""

import ast
import contextlib
import json
import re
import shlex
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
from ruamel.yaml import YAML

from rejoinder.cli.main import build
from rejoinder.model.times import format_time, parse_duration, parse_time
from tests import commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOTATIONS = ("cedl", "sql", "dura")
OFFLINE = ("init", "check", "run", "test", "plan")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    language: str
    text: str


def fenced(page):
    found = re.findall(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", page.read_text(), re.M | re.S)
    return [Block(language, re.sub(f"^{indent}", "", text, flags=re.M)) for indent, language, text in found]


def blocks(page, *languages):
    return [block.text for block in fenced(page) if block.language in languages]


def rejoinder(*arguments, folder="."):
    with contextlib.chdir(folder):
        done = commands.rejoinder(*arguments)
    assert done.status == 0, f"rejoinder {shlex.join(map(str, arguments))}\n{done.out[-2000:]}{done.err}"
    return done


@cache
def options_of(command):
    parameters = typer.main.get_command(build()).commands[command].params
    return {"--help", *(option for parameter in parameters for option in (*parameter.opts, *parameter.secondary_opts))}


def is_example(block):
    """Whether it has rules or adds to an application, and so must be run with events."""
    if block.language != "yaml":
        return block.language in NOTATIONS
    return block.text.startswith("# continued") or {"events", "rules"} <= sections_of(block)


def sections_of(block):
    document = next(iter(YAML(typ="safe", pure=True).load_all(block.text)))
    return set(document) if isinstance(document, dict) else set()


def events_in(lines):
    """Each line is a time or an offset, a type, and attributes."""
    parts = [line.split(" ", 2) for line in lines.splitlines()]
    return [(at, kind, YAML(typ="safe", pure=True).load(data)) for at, kind, data in parts]


def assert_responses(files, run, folder):
    given = commands.write_application(folder, run.get("application", ""), events_in(run.get("given", "")), files)
    inputs = [given] if "given" in run else []
    for source, records in run.get("records", {}).items():
        (folder / f"{source}.records").write_text(records)
        inputs.append(f"{source}={folder / source}.records")
    done = rejoinder("run", folder, *inputs, *run.get("options", ()))
    assert "is text here" not in done.err and "can hardly hold" not in done.err
    found = [one for one in done.envelopes if re.search(run.get("only", ""), one["type"])]
    found.sort(key=lambda one: (parse_time(one["time"]), one["type"]))
    expected = events_in(run["responses"])
    times = [parse_time(at) if "T" in at else commands.START + parse_duration(at) for at, _, _ in expected]
    assert expected
    assert [(one["time"], one["type"]) for one in found] == [
        (format_time(time), kind) for time, (_, kind, _) in zip(times, expected, strict=True)
    ]
    for one, (_, _, data) in zip(found, expected, strict=True):
        assert {name: one["data"][name] for name in data} == data


def run_examples(page, runs, folder):
    files, untried, used = {}, [], []
    for number, block in enumerate(fenced(page)):
        here = folder / f"example-{number}"
        if name := re.match(r"# (tests/\S+)", block.text):
            commands.write_application(here, "", (), {**files, name[1]: block.text})
            rejoinder("test", here)
            untried = [text for text in untried if text != [*files.values()][-1]]
            continue
        phrase = next((phrase for phrase in runs if phrase in block.text and phrase not in used), None)
        if block.language == "yaml" and "events" in sections_of(block) and not block.text.startswith("# continued"):
            files = {f"part-{number}.yaml": block.text}
        elif is_example(block):
            files[f"part-{number}.{block.language}"] = block.text
        if phrase and (is_example(block) or "file" in runs[phrase]):
            used.append(phrase)
            assert_responses(files if is_example(block) else {runs[phrase]["file"]: block.text}, runs[phrase], here)
        elif is_example(block):
            untried.append(block.text)
    assert not untried, f"give this example events and responses in tests/examples/{page.stem}.yaml:\n{untried[0]}"
    assert set(used) == set(runs), "a run names no example"


@each_page
def test_examples_give_the_expected_responses(page, tmp_path):
    file = ROOT / "tests" / "examples" / f"{page.stem}.yaml"
    run_examples(page, YAML(typ="safe", pure=True).load(file) if file.exists() else {}, tmp_path)


def test_an_example_without_events_fails(tmp_path):
    with pytest.raises(AssertionError, match="give this example events"):
        run_examples(ROOT / "README.md", {}, tmp_path)


@each_page
def test_json_and_python_parse(page):
    for text in blocks(page, "python"):
        ast.parse(text)
    for text in blocks(page, "json", "jsonl"):
        while text := text.strip():
            text = text[json.JSONDecoder().raw_decode(text)[1] :]


@each_page
def test_commands_exist_and_those_without_a_broker_run(page, tmp_path):
    for name in ("topologies", "schemas"):
        shutil.copytree(ROOT / name, tmp_path / name)
    lines = "".join(blocks(page, "sh", "bash", "console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?(?:\w+=\S+ )*(?:\S*/)?rejoinder +([a-z][^|>&;\n]*)", lines, re.M):
        command, *arguments = shlex.split(line, comments=True)
        assert {a.split("=")[0] for a in arguments if a.startswith("--")} <= options_of(command), line
        paths = arguments[:1] + [argument for argument in arguments if re.search(r"\.[a-z]+$", argument)]
        if command == "init" or (command in OFFLINE and all((tmp_path / path).exists() for path in paths)):
            rejoinder(command, *arguments, folder=tmp_path)
        else:
            assert all((tmp_path / path).exists() for path in paths if path.startswith("topologies/")), line


def test_expressions_give_what_their_tables_say(tmp_path):
    tables = [
        table for page in PAGES for table in re.findall(r"^\| example \| gives .*\n(?:\|.*\n)+", page.read_text(), re.M)
    ]
    rows = [row for table in tables for row in re.findall(r"^\| `(.+?)` \| `(.+?)` \|", table, re.M)]
    assert len(rows) == sum(table.count("\n") - 2 for table in tables) > 0
    steps = [{"emit": "Shown", "with": {"text": f'=coalesce(string({example}), "null")'}} for example, _ in rows]
    events = {"Go": {"fields": {"n": "long"}}, "Shown": {"fields": {"text": "string"}}}
    (tmp_path / "app.yaml").write_text(
        json.dumps({"events": events, "rules": {"show": {"event": "Go", "then": steps}}})
    )
    (tmp_path / "go.jsonl").write_text('{"type": "Go", "time": "2026-01-01T00:00:00Z", "data": {"n": 1}}\n')
    shown = [
        json.loads(line)["data"]["text"] for line in rejoinder("run", tmp_path, tmp_path / "go.jsonl").out.splitlines()
    ]
    assert [(example, text) for (example, _), text in zip(rows, shown, strict=True)] == rows


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
