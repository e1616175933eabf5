"""Builds the console's page into the wheel. Without Node, everything else still installs.

REJOINDER_PAGE=require makes a missing page an error, and REJOINDER_PAGE=skip leaves npm alone.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PAGE = "app/rejoinder/console/page"


class PageHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wanted = os.environ.get("REJOINDER_PAGE", "")
        if wanted not in ("", "require", "skip"):
            raise ValueError(f"REJOINDER_PAGE must be `require` or `skip`, not `{wanted}`")
        if wanted != "skip" and (trouble := build_page(Path(self.root, "app", "web"))):
            if wanted == "require":
                raise RuntimeError(f"cannot build the console's page: {trouble}")
            print(f"warning: the console's page is not built: {trouble}", file=sys.stderr)
        build_data["artifacts"].append(f"/{PAGE}/")


def build_page(web: Path) -> str | None:
    """Gives what went wrong, if anything did."""
    if not (npm := shutil.which("npm")):
        return "npm is not installed"
    lock, installed = web / "package-lock.json", web / "node_modules" / ".package-lock.json"
    if not lock.exists():
        return f"{lock} is missing"
    is_current = installed.exists() and installed.stat().st_mtime >= lock.stat().st_mtime
    install = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]
    for arguments in [["run", "build"]] if is_current else [install, ["run", "build"]]:
        done = subprocess.run([npm, *arguments], cwd=web, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode:
            return f"`npm {' '.join(arguments)}` failed:\n{done.stderr.decode(errors='replace')[-2000:]}"
    return None
