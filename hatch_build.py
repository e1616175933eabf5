"""Builds the native module and the console's page into the wheel. Without Node, everything else still installs.

REJOINDER_PAGE=require makes a missing page an error, and REJOINDER_PAGE=skip leaves npm alone.
`python hatch_build.py ARGUMENTS` runs cargo in the crate, with the toolchain that the build uses.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

CRATE = Path(__file__).parent / "app" / "native"
MODULE = "app/rejoinder/native" + (".pyd" if sys.platform == "win32" else ".abi3.so")
PAGE = "app/rejoinder/console/page"


class BuildHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wanted = os.environ.get("REJOINDER_PAGE", "")
        if wanted not in ("", "require", "skip"):
            raise ValueError(f"REJOINDER_PAGE must be `require` or `skip`, not `{wanted}`")
        if wanted != "skip" and (trouble := build_page(Path(self.root, "app", "web"))):
            if wanted == "require":
                raise RuntimeError(f"cannot build the console's page: {trouble}")
            print(f"warning: the console's page is not built: {trouble}", file=sys.stderr)
        build_module(Path(self.root, MODULE))
        platform = next(tag for tag in platform_tags() if not tag.startswith(("manylinux", "musllinux")))
        build_data["artifacts"] += [f"/{PAGE}/", f"/{MODULE}"]
        build_data |= {"pure_python": False, "tag": f"cp311-abi3-{platform}"}


def build_module(target: Path) -> None:
    arguments = ["rustc", "--locked", "--release", "--crate-type=cdylib", "--message-format=json-render-diagnostics"]
    if sys.platform == "darwin":  # the interpreter that loads it has Python's symbols
        arguments += ["--", "-Clink-arg=-undefined", "-Clink-arg=dynamic_lookup"]
    done = cargo(arguments, rust_environment(), stdout=subprocess.PIPE)
    if done.returncode:
        raise RuntimeError("cannot build the native module, which needs a C linker and crates.io; cargo says why above")
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    [built] = [report for report in reports if report.get("target", {}).get("name") == "rejoinder_native"]
    target.unlink(missing_ok=True)  # writing into it would crash the processes that have it loaded
    shutil.copy(built["filenames"][0], target)


def cargo(arguments: list[str], environment: dict[str, str], **options: Any) -> subprocess.CompletedProcess[bytes]:
    command = shutil.which("cargo", path=environment.get("PATH")) or "cargo"
    return subprocess.run([command, *arguments], cwd=CRATE, env=environment, check=False, **options)


def rust_environment(*components: str) -> dict[str, str]:
    """Where Rust is missing or too old, this fetches a toolchain with those components into the user's cache."""
    environment = os.environ | {"PYO3_BUILD_EXTENSION_MODULE": "1", "PYO3_NO_PYTHON": "1"}  # for any Python from 3.11
    if has_rust(environment):
        return environment
    from puccinialin import setup_rust

    try:
        environment |= setup_rust(program="rejoinder")
    except Exception as error:
        raise RuntimeError(f"the build needs Rust {least_rust()} or later, and cannot fetch it: {error}") from None
    if components:
        subprocess.run(["rustup", "--quiet", "component", "add", *components], env=environment, check=True)
    return environment


def least_rust() -> str:
    return tomllib.loads((CRATE / "Cargo.toml").read_text())["package"]["rust-version"]


def has_rust(environment: dict[str, str]) -> bool:
    try:
        found = re.match(rb"cargo (\d+)\.(\d+)", cargo(["--version"], environment, capture_output=True).stdout)
    except OSError:
        return False
    return bool(found) and [*map(int, found.groups())] >= [*map(int, least_rust().split("."))]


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


if __name__ == "__main__":
    sys.exit(cargo(sys.argv[1:], rust_environment("clippy", "rustfmt")).returncode)
