"""The build hook, and a console without its page."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from rejoinder.console.access import AccessSettings
from rejoinder.console.folder import Folder
from rejoinder.console.server import build_app
from tests.console.running import SHOP, write_app

ROOT = Path(__file__).parents[2]
INDEX = "rejoinder/console/page/index.html"


@pytest.fixture
def clone(tmp_path):
    """Of what the hook needs, with no built file."""
    for name in ("pyproject.toml", "hatch_build.py", ".gitignore", "README.md", "app/rejoinder/console/__init__.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "app/web", tmp_path / "app/web", ignore=shutil.ignore_patterns("node_modules"))
    return tmp_path


def build_wheel(clone, **env):
    env = {name: value for name, value in os.environ.items() if name != "REJOINDER_PAGE"} | env
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel"]
    done = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True, timeout=280)
    return done, [name for wheel in clone.glob("dist/*.whl") for name in zipfile.ZipFile(wheel).namelist()]


def test_the_wheel_holds_the_page(clone):
    (clone / "app/web/node_modules").symlink_to(ROOT / "app/web/node_modules")
    os.utime(clone / "app/web/package-lock.json", (0, 0))  # so that the packages count as installed
    done, names = build_wheel(clone, REJOINDER_PAGE="require")
    assert INDEX in names, done.stderr


def test_without_node_the_rest_is_built(clone):
    done, names = build_wheel(clone, PATH="")
    assert "npm is not installed" in done.stderr
    assert "rejoinder/console/__init__.py" in names
    assert INDEX not in names


def test_a_release_can_insist_on_the_page(clone):
    done, names = build_wheel(clone, PATH="", REJOINDER_PAGE="require")
    assert (names, "cannot build the console's page" in done.stderr) == ([], True)


def test_a_console_without_its_page_says_how_to_get_it(tmp_path):
    served = build_app(Folder(write_app(tmp_path, app_yaml=SHOP)), AccessSettings(), page=tmp_path / "none")
    api = TestClient(served, base_url="http://localhost")
    assert "Install Node.js" in api.get("/").text
    assert api.post("/api/outline", json={}).json()["findings"] == []


def test_the_lock_file_records_no_download_address():
    assert '"resolved"' not in (ROOT / "app/web/package-lock.json").read_text()
