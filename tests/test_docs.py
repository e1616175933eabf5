"""The examples in README.md and docs/ work.

What a fenced block gets depends on how it is written:

    yaml with `rules` and `events`   a whole application: `check` must pass, without a warning about a literal
    yaml that begins `# continued`   one more file of the page's latest application, which is checked again
    yaml that begins `# tests/NAME`  a test file of that application: `rejoinder test` must pass
    other yaml, json, python         must parse
    sh, bash, console                each `rejoinder` command must exist and have the options used. Those that need
                                     no broker are run in order, beside a copy of topologies/ and schemas/, if the
                                     application and files that they name are there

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

import pytest
import typer
from ruamel.yaml import YAML

from rejoinder.cli.main import build
from tests import commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OFFLINE = ("init", "check", "run", "test", "plan")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", page.read_text(), re.M | re.S)
    return [re.sub(f"^{indent}", "", text, flags=re.M) for indent, language, text in found if language in languages]


def rejoinder(*arguments, folder="."):
    with contextlib.chdir(folder):
        done = commands.rejoinder(*arguments)
    assert done.status == 0, f"rejoinder {shlex.join(map(str, arguments))}\n{done.out}{done.err}"
    return done


@cache
def options_of(command):
    parameters = typer.main.get_command(build()).commands[command].params
    return {"--help", *(option for parameter in parameters for option in (*parameter.opts, *parameter.secondary_opts))}


@each_page
def test_applications_pass_their_checks_and_tests(page, tmp_path):
    application = None
    for number, text in enumerate(blocks(page, "yaml")):
        documents = list(YAML(typ="safe", pure=True).load_all(text))
        if name := re.match(r"# (tests/\S+)", text):
            (application / "tests").mkdir(exist_ok=True)
            (application / name[1]).write_text(text)
            rejoinder("test", application)
            continue
        if not text.startswith("# continued"):
            if not (isinstance(documents[0], dict) and {"events", "rules"} <= set(documents[0])):
                continue
            application = tmp_path / f"example-{number}"
            application.mkdir()
        (application / f"part-{number}.yaml").write_text(text)
        assert "literal" not in rejoinder("check", application).err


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
