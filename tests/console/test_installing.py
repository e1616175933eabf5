"""The build hook, and a console without its page."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from hatch_build import rust_environment
from rejoinder.console.access import AccessSettings
from rejoinder.console.folder import Folder
from rejoinder.console.server import build_app
from tests.console.running import SHOP, write_app

ROOT = Path(__file__).parents[2]
INDEX = "rejoinder/console/page/index.html"
MODULE = "rejoinder/native.abi3.so"


@pytest.fixture
def clone(tmp_path):
    """Of what the hook needs, with no built file but cargo's own."""
    for name in ("pyproject.toml", "hatch_build.py", ".gitignore", "README.md", "app/rejoinder/console/__init__.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "app/web", tmp_path / "app/web", ignore=shutil.ignore_patterns("node_modules"))
    (tmp_path / "app/native").symlink_to(ROOT / "app/native")
    return tmp_path


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def only_cargo(tmp_path):
    """A folder to be all of PATH."""
    own = rust_environment()
    settings = shlex.join(f"{name}={own[name]}" for name in ("PATH", "CARGO_HOME", "RUSTUP_HOME") if name in own)
    script(tmp_path / "bin/cargo", f'unset CARGO_HOME RUSTUP_HOME; export {settings}; exec cargo "$@"')
    return str(tmp_path / "bin")


@pytest.fixture
def rust_mirror(only_cargo, tmp_path):
    """The settings for a server whose installer gives the cargo of this machine."""
    installer = f'#!/bin/sh\n/bin/ln -sfn {only_cargo} "$CARGO_HOME/bin"\n'.encode()

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404 if self.path.startswith("/gone") else 200)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(installer)

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"RUSTUP_UPDATE_ROOT": address, "XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "*"}
        server.shutdown()


def build_wheel(clone, **env):
    env = {name: value for name, value in os.environ.items() if name != "REJOINDER_PAGE"} | env
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel"]
    done = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True, timeout=280)
    return done, [name for wheel in clone.glob("dist/*.whl") for name in zipfile.ZipFile(wheel).namelist()]


def test_the_wheel_holds_the_page_and_the_native_module(clone):
    (clone / "app/web/node_modules").symlink_to(ROOT / "app/web/node_modules")
    os.utime(clone / "app/web/package-lock.json", (0, 0))  # so that the packages count as installed
    done, names = build_wheel(clone, REJOINDER_PAGE="require")
    assert {INDEX, MODULE} <= set(names), done.stderr
    assert list(clone.glob("dist/rejoinder-*-cp311-abi3-*.whl"))


@pytest.mark.parametrize("present", [None, "echo cargo 1.63.0", "exit 1"])
def test_rust_is_fetched_where_it_is_missing_too_old_or_broken(present, clone, rust_mirror):
    if present:
        script(clone / "old/cargo", present)
    done, names = build_wheel(clone, PATH=str(clone / "old"), **rust_mirror)
    assert MODULE in names, done.stderr


def test_a_build_that_cannot_fetch_rust_says_what_it_needs(clone, rust_mirror):
    rust_mirror["RUSTUP_UPDATE_ROOT"] += "/gone"
    done, names = build_wheel(clone, PATH="", **rust_mirror)
    assert (names, "or later, and cannot fetch it" in done.stderr) == ([], True)


def test_without_node_the_rest_is_built(clone, only_cargo):
    done, names = build_wheel(clone, PATH=only_cargo)
    assert "npm is not installed" in done.stderr
    assert "rejoinder/console/__init__.py" in names
    assert INDEX not in names


def test_a_release_can_insist_on_the_page(clone, only_cargo):
    done, names = build_wheel(clone, PATH=only_cargo, REJOINDER_PAGE="require")
    assert (names, "cannot build the console's page" in done.stderr) == ([], True)


def test_a_console_without_its_page_says_how_to_get_it(tmp_path):
    served = build_app(Folder(write_app(tmp_path, app_yaml=SHOP)), AccessSettings(), page=tmp_path / "none")
    api = TestClient(served, base_url="http://localhost")
    assert "Install Node.js" in api.get("/").text
    assert api.post("/api/outline", json={}).json()["findings"] == []


def test_the_lock_files_record_no_download_address():
    assert '"resolved"' not in (ROOT / "app/web/package-lock.json").read_text()
    sources = {line for line in (ROOT / "app/native/Cargo.lock").read_text().splitlines() if "://" in line}
    assert sources == {'source = "registry+https://github.com/rust-lang/crates.io-index"'}  # cargo's name for crates.io
