"""Reads the `.dura` files, and declares their event types and actions for the rest of the application."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from rejoinder.model.problems import Mistake
from rejoinder.notations.dura.lowering import names
from rejoinder.notations.dura.lowering.catalogue import Definitions, NotDeclaredYet, name_of
from rejoinder.notations.dura.lowering.connections import check_connections
from rejoinder.notations.dura.lowering.lowering import DuraLowering
from rejoinder.notations.dura.lowering.signatures import signature_of, suffixes_of
from rejoinder.notations.dura.parser.parser import parse_dura
from rejoinder.sections.context import Context

_HEADS = re.compile(r"\b(DETECT|ACTION|FOR)\s+([\w-]+)")


def declare(context: Context, texts: Mapping[str, str]) -> Callable[[], None]:
    """Returns what adds the operators."""
    catalogue = Definitions(context)
    for file, text in texts.items():
        _read(catalogue, file, text)
    for base, action in catalogue.actions.items():
        makers = dict.fromkeys(
            (base + suffix for suffix in suffixes_of(action)), partial(signature_of, action, catalogue)
        )
        catalogue.makers |= makers
    for name in catalogue.makers:
        try:
            _make(catalogue, name)
        except NotDeclaredYet:
            context.types.promised[name] = partial(_make, catalogue, name, patient=False)
    catalogue.patient = False
    lowering = DuraLowering(catalogue)
    context.plan_checks.append(partial(check_connections, context, lowering.actions))
    return lowering.add_operators


def _read(catalogue: Definitions, file: str, text: str) -> None:
    context = catalogue.context
    try:
        rules = parse_dura(text, file)
    except Mistake as mistake:
        context.problems.add(mistake.problem)
        for keyword, name in _HEADS.findall(text):  # what it declares must not be missed everywhere else
            base = names.pascal_case(name)
            suffixes = [""] if keyword == "DETECT" else [*names.SUFFIXES.values(), names.FEEDBACK]
            context.types.broken |= {base + suffix for suffix in suffixes}
            context.rules.setdefault(name, mistake.problem.place)
            if keyword != "DETECT":
                catalogue.broken.add(base)
                context.application.actions.broken.add(name)
        return
    for rule in rules:
        with context.problems.part():
            catalogue.add(rule)


def _make(catalogue: Definitions, name: str, patient: bool = True) -> None:
    """Declares a type, or notes that it is broken. Raises NotYet only if `patient`."""
    context, catalogue.patient = catalogue.context, patient
    failures = context.problems.failures
    with context.problems.part():
        catalogue.makers[name]()
    if context.problems.failures > failures and name not in context.types.by_name:
        context.types.broken.add(name)
        if action := catalogue.actions.get(name.removesuffix("Requested")) if name.endswith("Requested") else None:
            context.application.actions.broken.add(name_of(action).text)
