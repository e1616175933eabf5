"""Command sinks, with real processes."""

import json
import sys

import psutil
import pytest

from rejoinder.model.problems import Mistake
from tests.adapters.conftest import AWKWARD_IDS, WHY
from tests.kafka.service import until

RECORDER = f"""#!{sys.executable} -S
import json, os, sys
json.dump({{"arguments": sys.argv[1:], "input": sys.stdin.read(), "env": dict(os.environ)}}, open("seen", "w"))
"""


@pytest.fixture
def seen(tmp_path):
    (tmp_path / "record").write_text(RECORDER)
    (tmp_path / "record").chmod(0o755)
    return lambda: json.loads((tmp_path / "seen").read_text())


def test_values_are_arguments_and_no_shell_reads_them(outlet, seen, monkeypatch):
    monkeypatch.setenv("REJOINDER_SASL_PASSWORD", "s3cret")
    monkeypatch.setenv("REGION", "eu")
    sink = outlet('command: [./record, "${env:REGION}", 007, =text, =count, =who, =tags]')
    assert sink.send(text="a b; echo $(date) *", count=-2, tags=["x", "y z"]) is None
    assert seen()["arguments"] == ["eu", "007", "a b; echo $(date) *", "-2", "", "x", "y z"]
    assert seen()["input"].encode() == sink.envelope + b"\n"
    ours = {name: value for name, value in seen()["env"].items() if name.startswith(("REJOINDER", "REGION"))}
    assert ours == {"REGION": "eu", "REJOINDER_EVENT_ID": "e1", "REJOINDER_EVENT_TYPE": "Page"}


def test_text_does_not_become_an_option(outlet, seen):
    assert "would be read as an option" in outlet("command: [./record, =text]").send(text="--all").reason
    assert outlet("""command: [./record, '="--name=" + text', --, =text]""").send(text="--all") is None
    assert seen()["arguments"] == ["--name=--all", "--", "--all"]


@pytest.mark.parametrize(
    ("text", "reason"), [("a\0", "null character"), ("x" * 2**21, "too long")], ids=["null", "long"]
)
def test_an_argument_that_cannot_be_passed_is_a_dead_letter(outlet, seen, text, reason):
    undelivered = outlet("command: [./record, =text]").send(text=text)
    assert (reason in undelivered.reason, undelivered.attempts) == (True, 1)


def test_a_failure_is_tried_again_unless_it_blames_the_event(outlet, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret-key")
    sink = outlet("""command: [sh, -c, 'echo "bad $2" >&2; exit $1', sh, =count, "${env:KEY}"]""", "retry: 300ms")
    assert sink.send(count=3) == ("the command ended with status 3: bad ***", 2)
    assert sink.send(count=65).attempts == 1


def test_a_timeout_kills_the_command_and_its_children(outlet, tmp_path):
    sink = outlet("command: [sh, -c, 'sleep 60 & echo $! > child; wait']", "timeout: 500ms", "retry: 0")
    assert sink.send().reason == "the command was killed after 0.5 s"
    child = int((tmp_path / "child").read_text())
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie", "the child to end", 10)


def test_a_missing_program_stops_the_start(outlet):
    with pytest.raises(Mistake, match=r"there is no program `\./absent`"):
        outlet("command: [./absent]")


def test_its_environment_says_why(outlet, seen):
    assert outlet("command: [./record]").send(why=WHY) is None
    given = seen()["env"]
    assert (given["REJOINDER_RULE"], given["REJOINDER_VERSION"]) == ("größe", "3")
    assert json.loads(given["REJOINDER_CAUSES"]) == AWKWARD_IDS
