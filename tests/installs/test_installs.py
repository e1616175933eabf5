"""The ways to install Rejoinder, each into a new environment outside the checkout: `make packaging`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from rejoinder.cluster.local_kafka.node import HOST, free_ports
from tests.kafka.conftest import brokers  # noqa: F401
from tests.kafka.service import until

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.installs, pytest.mark.timeout(1800)]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def answers(port, path):
    try:
        return httpx.get(f"http://{HOST}:{port}{path}", trust_env=False).is_success
    except httpx.TransportError:
        return False


def stopped(process):
    process.send_signal(signal.SIGTERM)
    return process.wait(60)


@pytest.fixture
def checkout(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "checkout")
    return tmp_path / "checkout"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_init_run_and_dev_work_once_installed(way, checkout, tmp_path):
    target = f"git+{checkout.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", checkout)
        [target] = (tmp_path / "dist").iterdir()
        assert "-cp311-abi3-" in target.name
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    without_rust = os.environ | {"PATH": ""} if way == "wheel" else None
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", target, env=without_rust)
    shutil.rmtree(checkout)
    command, own = tmp_path / "venv/bin/rejoinder", {k: v for k, v in os.environ.items() if "BROKERS" not in k}
    run(command, "init", "shop", cwd=tmp_path)
    assert json.loads(run(command, "run", "shop", "shop/events.jsonl", cwd=tmp_path))["type"] == "Delayed"
    (tmp_path / "quick.yaml").write_text("limit: 1s")
    with (log := tmp_path / "dev.log").open("wb") as output:
        dev = subprocess.Popen(
            [command, "dev", "shop", "--params=quick.yaml", "--kafka-port=0"],
            cwd=tmp_path,
            env=own,
            stdout=output,
            stderr=output,
        )
    try:
        address = until(lambda: re.search(r"--brokers[ =](\S+)", log.read_text()), "dev to say where Kafka is", 400)[1]
        (tmp_path / "one.jsonl").write_text((tmp_path / "shop/events.jsonl").read_text().splitlines()[0])
        run(command, "publish", "shop", "one.jsonl", "--shift-to-now", "--brokers", address, cwd=tmp_path)
        until(lambda: '"type":"Delayed"' in log.read_text(), "the response")
    finally:
        assert stopped(dev) == 0, log.read_text()


def test_the_dockerfiles_steps_and_entry_command(checkout, tmp_path, brokers):  # noqa: F811
    """Without a container engine: its absolute paths lie in a temporary folder, and its tools are the host's."""
    root, name = tmp_path / "image", f"example-{os.getpid()}"
    steps = re.findall(r"^([A-Z]+) (.*)", (checkout / "Dockerfile").read_text(), re.M)

    def moved(text):
        return re.sub(r"/(opt|applications)\b", rf"{root}\g<0>", text).replace("example", name)

    (work := root / "src").mkdir(parents=True)
    for word, rest in steps:
        if word == "COPY" and "--from" not in rest:
            *sources, target = rest.split()
            for source in (checkout / source for source in sources):
                (shutil.copytree if source.is_dir() else shutil.copy)(source, work / target)
        elif word == "RUN":
            run("sh", "-c", re.sub("^python", sys.executable, moved(rest)), cwd=work)
    shutil.rmtree(work)
    written, (port, console_port) = dict(steps), free_ports(2)
    entry = json.loads(written["ENTRYPOINT"]) + json.loads(moved(written["CMD"]))
    environment = dict(pair.split("=") for pair in moved(written["ENV"]).replace("$PATH", "/usr/bin").split())
    environment |= {"REJOINDER_BROKERS": brokers, "REJOINDER_WORKER_HOST": HOST, "REJOINDER_WORKER_PORT": str(port)}
    worker = subprocess.Popen(entry, env=environment)
    console = subprocess.Popen([entry[0], "console", entry[-1], f"--port={console_port}"], env=environment)
    try:
        until(lambda: answers(port, "/readyz") and answers(console_port, "/livez"), "the worker and the console", 240)
        assert list(root.glob("opt/rejoinder/lib/*/site-packages/rejoinder/console/page/index.html"))
    finally:
        assert [stopped(worker), stopped(console)] == [0, 0]
