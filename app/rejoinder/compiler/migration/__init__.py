"""Carries state from one version of an application to the next. State belongs to names, never to positions."""

from collections.abc import Collection
from dataclasses import replace

from rejoinder.compiler.build import Compiled
from rejoinder.compiler.migration.state import StateMigration
from rejoinder.kernel.program import Program


def successor(old: Compiled, new: Compiled, version: int, instant: int, reset: Collection[str] = ()) -> Program:
    """The program of `new` as it follows `old` at an instant. What cannot keep its state starts empty."""
    return replace(new.program, version=version, since=instant, migration=StateMigration(old, new, reset))
