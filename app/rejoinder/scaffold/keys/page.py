"""The keys as Markdown. `docs/keys.md` is this page."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from rejoinder.model import declarations as d
from rejoinder.model.calendars.declaring import CalendarDeclaration
from rejoinder.model.reading import Declaration
from rejoinder.notations.rules.nodes.kind import NodeDeclaration
from rejoinder.notations.rules.nodes.kinds import KINDS
from rejoinder.scaffold.keys.shapes import Key, Sections, choices_of, is_declaration, keys_of
from rejoinder.sections.objects import AttributeDeclaration, EntityDeclaration, MeasureDeclaration

_HEAD = """\
# Keys

This page lists every key of an application's YAML. `rejoinder keys` prints it from the model that reads your files.

An editor can complete and explain the keys if you give it their JSON Schema:

```sh
rejoinder keys --json-schema > rejoinder.schema.json
```

For editors that use the YAML language server, begin each file with the comment
`# yaml-language-server: $schema=rejoinder.schema.json`.
The schema knows only the keys. `rejoinder check` also knows the values.
"""


class Part(NamedTuple):
    title: str
    more: str  # the page that explains it


_PARTS: dict[type[Declaration], Part] = {
    Sections: Part("File", "applications.md#the-folder"),
    d.EventDeclaration: Part("Event type", "applications.md#event-types"),
    d.Typed: Part("Typed value", "applications.md#event-types"),
    d.TimeSettings: Part("Time", "time.md#disorder-and-lateness"),
    d.SourceDeclaration: Part("Source", "formats.md#from-records-to-events"),
    d.SourceField: Part("Field of a source", "formats.md#times"),
    d.HttpDeclaration: Part("POSTs", "adapters.md#posts"),
    d.ServiceDeclaration: Part("Service", "applications.md#the-event-processing-map"),
    d.SinkDeclaration: Part("Sink", "adapters.md#delivery"),
    d.WebhookDeclaration: Part("Webhook", "adapters.md#webhooks"),
    d.MailDeclaration: Part("Mail", "adapters.md#mail"),
    d.CorrelationDeclaration: Part("Correlation set", "rules.md#correlation-sets"),
    d.BandDeclaration: Part("Band", "rules.md#correlation-sets"),
    d.KnowledgeDeclaration: Part("Knowledge", "rules.md#correlation-sets"),
    CalendarDeclaration: Part("Calendar", "calendars.md#hours-and-holidays"),
    MeasureDeclaration: Part("Measure", "rules.md#business-objects"),
    EntityDeclaration: Part("Entity", "rules.md#business-objects"),
    AttributeDeclaration: Part("Attribute of an entity", "rules.md#business-objects"),
    d.FunctionDeclaration: Part("Function", "expressions.md#your-own-functions"),
    d.RuleDeclaration: Part("Rule", "rules.md#rules-and-steps"),
    d.StepDeclaration: Part("Step", "rules.md#rules-and-steps"),
    d.ActionDeclaration: Part("Action", "rules.md#rules-and-steps"),
    d.PatternDeclaration: Part("Pattern", "rules.md#patterns"),
    NodeDeclaration: Part("Node", "rules.md#patterns"),
}


def page() -> str:
    blocks = [_HEAD]
    for declaration, part in _PARTS.items():
        blocks += [f"## {part.title}\n", f"[Read more]({part.more}).{_remarks(declaration)}\n", _table(declaration)]
    for declaration in dict.fromkeys(kind.declaration for kind in KINDS):
        telling = " or ".join(f"`{kind.key}`" for kind in KINDS if kind.declaration is declaration)
        blocks += [f"### A node with {telling}\n", _table(declaration)]
    return "\n".join(blocks)


def _remarks(declaration: type[Declaration]) -> str:
    remarks = [f" It also takes the keys of {_link(base)}." for base in declaration.__mro__[1:] if base in _PARTS]
    if declaration.shorthand:
        remarks.append(f" A value alone is short for `{{{declaration.shorthand}: VALUE}}`.")
    return "".join(remarks)


def _table(declaration: type[Declaration]) -> str:
    own = [key for key in keys_of(declaration) if key.owner is declaration or key.owner not in _PARTS]
    return "".join(["| key | meaning |\n|---|---|\n", *(f"| `{key.name}` | {_meaning(key)} |\n" for key in own)])


def _meaning(key: Key) -> str:
    sentences = [key.meaning]
    if choices := [f"`{choice}`" for form in key.forms for choice in choices_of(form)]:
        sentences.append(f"The choices are {', '.join(choices[:-1])} and {choices[-1]}.")
    if key.is_required:
        sentences.append("It is required.")
    sentences += [f"See {_link(inner)}." for inner in dict.fromkeys(_parts_in(key.forms))]
    return " ".join(sentences)


def _parts_in(forms: list[Any]) -> Iterator[type[Declaration]]:
    for form in forms:
        if is_declaration(form):
            yield next(base for base in form.__mro__ if base in _PARTS)
        else:
            yield from _parts_in([*get_args(form)])


def _link(declaration: type[Declaration]) -> str:
    title = _PARTS[declaration].title
    return f"[{title}](#{title.lower().replace(' ', '-')})"
