"""What may be written under each key, and the sentence that stands under it in its declaration."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from rejoinder.model import declarations as d
from rejoinder.model.calendars.declaring import CalendarDeclaration
from rejoinder.model.reading import Declaration, Text, Texts
from rejoinder.notations.rules.nodes.kind import NodeDeclaration
from rejoinder.sections.objects import EntityDeclaration, MeasureDeclaration


class Key(NamedTuple):
    name: str
    forms: list[Any]  # the annotations of which its value fits one. `NodeDeclaration` stands for every kind of node
    is_required: bool
    meaning: str
    owner: type[Declaration]  # the class that describes it


class Sections(Declaration):
    name: Text | None = None
    """The prefix of topics and consumer groups. The default is the folder's name."""
    include: Texts | None = None
    """Other folders or files that belong to the application."""
    params: dict[Text, d.Typed] | None = None
    """Settings, which are read as `$name`."""
    time: d.TimeSettings | None = None
    """How all sources deal with disorder."""
    events: dict[Text, d.EventDeclaration] | None = None
    """The event types."""
    sources: dict[Text, d.SourceDeclaration] | None = None
    """Where events come from."""
    services: dict[Text, d.ServiceDeclaration] | None = None
    """Groups of rules that are scaled on their own, and Python functions."""
    sinks: dict[Text, d.SinkDeclaration] | None = None
    """Where responses go."""
    correlations: dict[Text, d.CorrelationDeclaration] | None = None
    """Which events belong to one session."""
    knowledge: dict[Text, d.KnowledgeDeclaration] | None = None
    """Which keys mean the same."""
    calendars: dict[Text, CalendarDeclaration] | None = None
    """Working hours and holidays."""
    measures: dict[Text, MeasureDeclaration] | None = None
    """Numbers that all rules can update and read."""
    entities: dict[Text, EntityDeclaration] | None = None
    """Records that all rules can update and read."""
    functions: dict[Text, d.FunctionDeclaration] | None = None
    """Expressions with a name."""
    patterns: dict[Text, d.PatternDeclaration] | None = None
    """Situations that several rules can look for."""
    actions: dict[Text, d.ActionDeclaration] | None = None
    """Lists of steps that several rules can run."""
    rules: dict[Text, d.RuleDeclaration] | None = None
    """What to look for, and what to do about it."""


# The declarations leave these open, because they are read in a later pass.
_READ_LATER: dict[tuple[type[Declaration], str], list[Any]] = {
    (d.RuleDeclaration, "pattern"): [Text, d.PatternDeclaration],
    (d.RuleDeclaration, "then"): [list[d.StepDeclaration], dict[str, list[d.StepDeclaration]]],
    (d.PatternDeclaration, "nodes"): [dict[str, NodeDeclaration]],
}


@cache
def keys_of(declaration: type[Declaration]) -> list[Key]:
    """A field with no sentence under it is not written by users."""
    annotations, keys = get_type_hints(declaration, include_extras=True), []
    for name, field in declaration.model_fields.items():
        if owner := next((base for base in declaration.__mro__ if name in _sentences(base)), None):
            forms = _READ_LATER.get((declaration, name)) or forms_of(annotations[name])
            keys.append(Key(field.alias or name, forms, field.is_required(), _sentences(owner)[name], owner))
    return sorted(keys, key=lambda key: key.owner is not declaration)


def forms_of(annotation: Any) -> list[Any]:
    if get_origin(annotation) in (Union, UnionType):
        return [form for form in get_args(annotation) if form is not NoneType]
    return [annotation]


def choices_of(form: Any) -> tuple[str, ...]:
    """The words of a `Literal`, if the form is one."""
    return get_args(get_args(form)[0]) if get_origin(form) is Annotated else ()


def is_declaration(form: Any) -> bool:
    return get_origin(form) is None and isinstance(form, type) and issubclass(form, Declaration)


@cache
def _sentences(declaration: type) -> dict[str, str]:
    """Pydantic can read these too, but it would do so at the start of every command."""
    if not issubclass(declaration, Declaration):
        return {}
    (definition,) = ast.parse(inspect.getsource(declaration)).body
    assert isinstance(definition, ast.ClassDef)
    sentences = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(sentence))):
                sentences[name] = sentence
    return sentences
