"""docs/tutorial.md, followed from top to bottom. Each command must print what the page shows."""

import os
import re
import shlex
import signal
import subprocess
import sys

import pytest

from tests.kafka.service import until
from tests.test_docs import ROOT, fenced

PAGE = ROOT / "docs" / "tutorial.md"


def shown_as(text):
    return re.compile(".*".join(map(re.escape, text.strip().split("…"))), re.S)


class Reader:
    def __init__(self, folder):
        self.folder, self.log, self.dev = folder, folder / "second-terminal", None
        self.env = dict(os.environ)

    def type(self, line, output):
        command = re.sub("^rejoinder", f"{shlex.quote(sys.executable)} -m rejoinder", line)
        if line.startswith("rejoinder dev"):
            self.start(command, output)
            return
        if "Three seconds" in line:
            self.edit(*re.search("change `(.+?)` to `(.+?)`", PAGE.read_text()).groups())
        done = subprocess.run(command, shell=True, cwd=self.folder, env=self.env, text=True, capture_output=True)
        assert done.returncode == 0, done
        assert shown_as(output).search(done.stdout + done.stderr), f"{line}\n{done.stdout}{done.stderr}"

    def edit(self, old, new):
        file = self.folder / "shop" / "app.yaml"
        file.write_text(file.read_text().replace(old, new))

    def start(self, command, output):
        command = [*shlex.split(command), "--kafka-port=0", "--console-port=0"]
        with self.log.open("w") as log:
            self.dev = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)
        self.wait_for(output)
        self.wait_for("responses follow")
        self.env["REJOINDER_BROKERS"] = re.search(r"--brokers (\S+)", self.log.read_text())[1]

    def wait_for(self, output):
        def is_shown():
            assert self.dev.poll() is None, self.log.read_text()
            return shown_as(output).search(self.log.read_text())

        until(is_shown, output, 180)


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    yield reader
    if reader.dev:
        reader.dev.send_signal(signal.SIGINT)
        assert reader.dev.wait(60) == 0


def test_the_tutorial_does_what_it_says(reader, tmp_path):
    for language, text in fenced(PAGE):
        if language == "console":
            for line, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
                reader.type(line, output)
        elif language == "text":
            reader.wait_for(text)
        elif text.startswith("# continued"):
            (tmp_path / "shop" / "apology.yaml").write_text(text)
        else:
            written = [file.read_text() for file in (tmp_path / "shop").rglob("*.yaml")]
            assert any(text.removeprefix("# tests/orders.yaml\n") in file for file in written)
    assert '"Apology"' in reader.log.read_text()
