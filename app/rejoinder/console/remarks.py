"""What `check` lets pass, but is seldom meant. It concerns only what a draft changes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.console.spans import Value
from rejoinder.notations.rules.explanation import makes, takes

_COMPARED = re.compile(r"""[=!]=\s*(?:"([^"]*)"|'([^']*)')""")


class Remark(NamedTuple):
    message: str
    path: list[str]


def on_declaration(section: str, name: str, value: Value) -> Iterator[Remark]:
    if section not in ("rules", "patterns") or not isinstance(value, dict):
        return
    steps = value.get("then", "")
    if section == "rules" and not (any(steps.values()) if isinstance(steps, dict) else steps):
        yield Remark(f"`{name}` has no action, so nothing happens when it fires", [section, name, "then"])
    given = value.get("with")
    texts = [text for text in given.values() if isinstance(text, str)] if isinstance(given, dict) else []
    texts = [text for text in texts if not text.startswith("=")]
    texts += ["".join(found) for text in _texts_in(value) for found in _COMPARED.findall(text)]
    for text in dict.fromkeys(text for text in texts if text.strip() and text != text.strip()):
        where = "ends" if text[-1].isspace() else "begins"
        yield Remark(f'`"{text}"` {where} with a space, so it is not equal to `"{text.strip()}"`', [section, name])


def _texts_in(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    else:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def on_lost_inputs(before: Compiled, after: Compiled) -> Iterator[Remark]:
    """For each rule that reads what only rules that are now gone or switched off made."""
    makers, made = _makers(before), _makers(after)
    for operator in after.plan.operators:
        read = [*(intake.type.name for intake in operator.intakes), *(kind.update.name for kind in operator.objects)]
        for kind in dict.fromkeys(kind for kind in read if kind in makers and kind not in made):
            name, is_object = kind.removesuffix("$update"), kind.endswith("$update")
            were = " and ".join(f"`{rule}`" for rule in makers[kind])
            for rule in operator.rules if is_object else [r for r in operator.rules if takes(after.context, r, kind)]:
                cause = f"`{rule}` reads {name}, which no rule {'updates' if is_object else 'makes'} any more"
                yield Remark(f"{cause}; {were} did", ["rules", rule])


def _makers(compiled: Compiled) -> dict[str, list[str]]:
    """By the name of a type, or of an object's updates."""
    found: dict[str, list[str]] = {}
    for operator in compiled.plan.operators:
        for kind in (output.type for output in operator.outputs if operator.rules):
            if not kind.internal or kind.name.endswith("$update"):
                found.setdefault(kind.name, []).extend(r for r in operator.rules if makes(compiled.context, r, kind))
    return found
