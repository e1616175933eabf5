"""Tells people what a deploy would change, what state it would lose, and what needs more than a deploy."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.compiler.migration import StateMigration
from rejoinder.compiler.own_parts import lacking, restart_reasons
from rejoinder.kernel.order import NEVER
from rejoinder.model import document
from rejoinder.model.application import NOTATIONS
from rejoinder.model.problems import Problems, nearest
from rejoinder.model.times import format_duration
from rejoinder.model.types import EventType
from rejoinder.notations.rules.patterns.rule_code import WrittenRules
from rejoinder.planner.carrying import Unfit, event_converter
from rejoinder.planner.rehearsal import Ancestry

_TYPE, _RULE = "event type", "rule"
_NOUNS = {"params": "parameter", "time": "time setting", "entities": "entity", "knowledge": "knowledge"}
_NOUNS |= {"correlations": "correlation set"}
_DELETED = "its state is deleted"


class ChangeLine(NamedTuple):
    verb: str  # added, edited, removed, disabled, enabled or reset
    noun: str
    name: str
    note: str = ""


@dataclass(frozen=True)
class Warmed:
    """What is built from the history in the source topics."""

    noun: str
    name: str
    back: str | None  # how far that reaches; None for all that the topics hold
    or_further: bool  # where newer events have kept older state alive
    without: list[str]  # the sources that feed it and are not replayed, since they are new

    @property
    def line(self) -> ChangeLine:
        further = ", and from further back where keys have stayed active" * self.or_further
        history = f"the last {self.back} of history{further}" if self.back else "all the history that the topics hold"
        without = f", but not from {' and '.join(self.without)}, which this version adds" * bool(self.without)
        return ChangeLine("warmed", self.noun, self.name, f"from {history}{without}")


@dataclass
class Changes:
    entries: list[ChangeLine] = field(default_factory=list)
    losses: dict[str, str] = field(default_factory=dict)  # by the name that `reset` must hold: why
    restart: list[str] = field(default_factory=list)  # what workers take only from their own files
    refusals: list[str] = field(default_factory=list)  # what no option can allow
    warm: list[Warmed] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.entries or self.losses or self.restart or self.refusals)

    @property
    def shown(self) -> list[ChangeLine]:
        return [*self.entries, *(each.line for each in self.warm)]

    def lines(self) -> list[str]:
        return [f"{e.verb:<9}{e.noun} {e.name}" + (f": {e.note}" if e.note else "") for e in self.shown]


def describe(old: Compiled, new: Compiled, reset: Collection[str] = (), warm: Collection[str] = ()) -> Changes:
    migration = StateMigration(old, new, reset)
    migration.notes = {name: notes for name, notes in migration.notes.items() if name not in warm}
    before, after = _declared(old), _declared(new)
    changes = Changes(losses=dict(migration.losses), restart=[*lacking(new, old), *restart_reasons(old, new)])
    holders, edited_functions = _holders(old), _edited_functions(before, after)
    for declaration in dict.fromkeys([*after, *before]):
        noun, name = declaration
        verb = _verb(old, new, noun, name, declaration in before, declaration in after)
        if verb in ("removed", "disabled") and holders.get(name) == noun:
            notes = [_DELETED]
        else:
            notes = _notes(old, new, ChangeLine(verb, noun, name), migration)
        if verb == "edited" and (called := _called(edited_functions, after[declaration])):
            notes = [f"it calls {' and '.join(called)}, which changed", *notes]
        if verb != "edited" or before[declaration] != after[declaration] or notes:
            changes.entries.append(ChangeLine(verb, noun, name, "; ".join(notes)))
    changes.entries += _added_roles(old, new)
    changes.entries += [ChangeLine("reset", holders[name], name, _DELETED) for name in reset if name in holders]
    changes.entries = changes.entries or _edited_files(old, new)
    changes.losses |= {name: why for name, why in _broken_types(old, new) if name not in reset}
    changes.refusals += _refusals(old, new, reset, {name for _, name in before})
    changes.warm = _warmed(old, new, warm)
    return changes


def _warmed(old: Compiled, new: Compiled, names: Collection[str]) -> list[Warmed]:
    found, nouns = [], _holders(new) if names else {}
    for name in names:
        ancestry = Ancestry(new.plan, [name])
        back = ancestry.back()
        reach = format_duration(back) if 0 < back < NEVER else None
        or_further, without = bool(reach) and ancestry.back(2) > back, ancestry.sources - old.program.sources.keys()
        found.append(Warmed(nouns.get(name, _RULE), name, reach, or_further, sorted(without)))
    return found


def _edited_functions(before: dict[tuple[str, str], Any], after: dict[tuple[str, str], Any]) -> set[str]:
    """Those that were edited, and those that call one of them."""
    kept = {name: data for (noun, name), data in after.items() if noun == "function" and (noun, name) in before}
    edited = {name for name, data in kept.items() if data != before["function", name]}
    while callers := {name for name, data in kept.items() if name not in edited and _called(edited, data)}:
        edited |= callers
    return edited


def _called(functions: set[str], declared: object) -> list[str]:
    """Which of the functions a declaration calls."""
    if not functions:
        return []
    text = " ".join(map(str, declared)) if isinstance(declared, list) else str(declared).replace("\\n", " ")
    names = set(re.findall(r"(\w+)\s*\(", text.casefold()))
    return sorted(name for name in functions if name.casefold() in names)


def _verb(old: Compiled, new: Compiled, noun: str, name: str, was_there: bool, is_there: bool) -> str:
    if was_there != is_there:
        return "added" if is_there else "removed"
    if noun == _RULE and _is_enabled(name, old) != _is_enabled(name, new):
        return "enabled" if _is_enabled(name, new) else "disabled"
    return "edited"


def _notes(old: Compiled, new: Compiled, entry: ChangeLine, migration: StateMigration) -> list[str]:
    name = entry.name
    if entry.noun == _TYPE and entry.verb == "edited":
        return _attribute_notes(old.application.types[name], new.application.types[name])
    notes = migration.notes.get(name, []) if entry.noun == _RULE else []
    stops_hearing = name in old.files.hearing_themselves and name not in new.files.hearing_themselves
    if entry.noun in (_RULE, "service") and stops_hearing:
        return [*notes, "it no longer hears the subtypes that it emits"]
    return notes


def _added_roles(old: Compiled, new: Compiled) -> list[ChangeLine]:
    return [
        ChangeLine("added", "role", service, f"a worker that is given --role runs it only with --role {service}")
        for service in new.program.services
        if service not in old.program.services
    ]


def _edited_files(old: Compiled, new: Compiled) -> list[ChangeLine]:
    if old.files == new.files:
        return []
    paths = sorted({path for path, _ in old.files.texts.items() ^ new.files.texts.items()}) or ["of parameters"]
    return [ChangeLine("edited", "file", path) for path in paths]


def touched(old: Compiled, new: Compiled) -> list[str]:
    """The declarations that are added, removed or edited, each as its noun and name."""
    before, after = _declared(old), _declared(new)
    return [" ".join(key) for key in {**after, **before} if before.get(key, ...) != after.get(key, ...)]


def _declared(compiled: Compiled) -> dict[tuple[str, str], Any]:
    """By noun and name: plain data that is equal as long as the declaration is."""
    found: dict[tuple[str, str], Any] = {(_TYPE, kind.name): _type_data(kind) for kind in compiled.application.types}
    for path, text in compiled.files.texts.items():
        for root in document.parse(text, path, Problems()) if path.lower().endswith((".yaml", ".yml")) else ():
            for section, entries in root.items() if isinstance(root, document.Entries) else ():
                if isinstance(entries, document.Entries) and section != "events":
                    found |= {(_noun(section.text), key.text): document.plain(node) for key, node in entries.items()}
    found |= {("parameter", name): (str(value.type), value.value) for name, value in compiled.context.params.items()}
    found |= {("calendar", name.text): calendar for name, calendar in compiled.application.calendars.items()}
    return found | {(_RULE, name): text for name, text in _statements(compiled).items()}


def _noun(section: str) -> str:
    return _NOUNS.get(section, section.removesuffix("s"))


def _type_data(kind: EventType) -> object:
    attributes = [(name, str(attribute.type), attribute.default) for name, attribute in kind.attributes.items()]
    return attributes, kind.parent and kind.parent.name, kind.time, kind.id


def _statements(compiled: Compiled) -> dict[str, list[str]]:
    """The words of each rule in a text notation, from its name to the next one's."""
    starts = defaultdict(list)
    for name, place in compiled.context.rules.items():
        if place.file.lower().endswith(NOTATIONS):
            starts[place.file].append((place.line, name))
    found = {}
    for file, named in starts.items():
        lines = compiled.application.texts[file].splitlines()
        for start, name in named:
            end = min((line for line, _ in named if line > start), default=len(lines) + 1)
            found[name] = " ".join(lines[start - 1 : end - 1]).split()
    return found


def _is_enabled(rule: str, compiled: Compiled) -> bool:
    return rule not in compiled.application.rules or rule in compiled.context.of(WrittenRules)


def _holders(compiled: Compiled) -> dict[str, str]:
    """The nouns of the names that have state."""
    found = {name: "source" for name, source in compiled.program.sources.items() if source.dedupe is not None}
    found |= {name: _noun(kind.section) for name, kind in compiled.context.objects.items()}
    patterns, services = compiled.context.of(WrittenRules), compiled.application.services
    for operator in compiled.plan.stage_of:
        for name in operator.rules if operator.bound else ():
            if operator.state.holds_state_of(name):
                found[name] = "service" if name in services and name not in patterns else _RULE
    return found


def _attribute_notes(old: EventType, new: EventType) -> list[str]:
    notes = [f"gains `{name}`" for name in new.attributes if name not in old.attributes]
    return notes + [f"loses `{name}`" for name in old.attributes if name not in new.attributes]


def _broken_types(old: Compiled, new: Compiled) -> Iterator[tuple[str, str]]:
    """Those that producers send, and whose records of today the new version would refuse."""
    made = {output.type.name for c in (old, new) for operator in c.plan.operators for output in operator.outputs}
    made -= {kind.name for source in new.program.sources.values() if source.dedupe for kind in source.event_types()}
    read = {kind.name for source in old.program.sources.values() for kind in source.event_types()}
    for kind in new.application.types:
        if kind.name in read - made:
            try:
                event_converter(old.application.types[kind.name], kind)
            except Unfit as why:
                yield kind.name, f"{why}, so records in its present form may become dead letters"


def _refusals(old: Compiled, new: Compiled, reset: Collection[str], names: Collection[str]) -> Iterator[str]:
    sources: Mapping[str, Any] = old.program.sources
    for name, source in new.program.sources.items():
        if name in sources and _topic_of(old, name) != _topic_of(new, name):
            yield f"the source `{name}` cannot move to {source.topic}, since its offsets stay; give it a new name"
    for name in reset:
        if name not in names:
            hint = nearest(name, _holders(old))
            yield f"the deployed version has no `{name}` to reset" + (f"; {hint}" if hint else "")


def _topic_of(compiled: Compiled, source: str) -> str:
    return compiled.program.sources[source].topic.written
