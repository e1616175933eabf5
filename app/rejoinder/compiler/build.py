"""Compiles an application: loads it, checks everything in one pass, and plans it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from rejoinder.compiler.circle_checks import check_services_of_circles, warn_of_endless_circles
from rejoinder.compiler.loose_ends import warn_of_loose_ends
from rejoinder.kernel.program import Program
from rejoinder.model.application import Application, load_application
from rejoinder.model.channels import Source
from rejoinder.model.document import Node, Scalar
from rejoinder.model.files import Files, StoredDisk, read_text
from rejoinder.model.problems import NOWHERE, Problem, Problems
from rejoinder.notations.rules.clock_conditions import warn_of_clock_conditions
from rejoinder.notations.rules.correlations import declare_correlations
from rejoinder.notations.rules.declaring import compile_rules
from rejoinder.notations.rules.services import read_services
from rejoinder.planner.operators import DEFAULT_SERVICE
from rejoinder.planner.origins import first_source_of
from rejoinder.planner.plan import Plan, lay_out
from rejoinder.planner.rerouting import Rerouter
from rejoinder.planner.wiring import Wiring
from rejoinder.sections.context import Context
from rejoinder.sections.functions import check_functions, declare_functions
from rejoinder.sections.objects import declare_objects, owner_of
from rejoinder.sections.params import declare_params, read_params
from rejoinder.sections.sinks import KeyOf, read_sinks
from rejoinder.sections.sources import DEFAULT_SOURCE, dedupe_operator, envelope_source, read_sources, unless_fed_back
from rejoinder.sections.user_code import Python

# Each notation has `declare(context, texts)`, which adds event types, rule names and actions, and returns a function
# that adds its operators. SQL comes last, because the types that it makes follow from those that it reads.
_NOTATIONS = {".cedl": "cedl", ".dura": "dura", ".sql": "sql"}


@dataclass(frozen=True)
class Compiled:
    application: Application
    program: Program
    envelopes: Source  # reads envelopes of any type from files; it is not among the program's sources
    sink_keys: dict[str, KeyOf]
    warnings: list[Problem]
    plan: Plan
    context: Context

    @property
    def files(self) -> Files:
        return self.application.disk.files

    def source_of(self, type_name: str) -> Source | None:
        return first_source_of(self.program.sources, self.application.types[type_name])


def compile_folder(
    folder: Path,
    params: Path | None = None,
    overrides: Mapping[Scalar, Node] | None = None,
    tracing: bool = False,
    optimising: bool = True,
) -> Compiled:
    """`overrides` are values of parameters that win over the file's. Raises InvalidApplication."""
    problems = Problems()
    context = Context(load_application(folder, problems), problems, tracing, optimising=optimising)
    return compile_context(context, params, overrides)


def compile_files(files: Files, own: Compiled | None = None, tracing: bool = False) -> Compiled:
    """Compiles a stored version. Its Python, its name and whether it is optimised are those of `own`."""
    return compile_context(stored_context(files, own, tracing))


def stored_context(files: Files, own: Compiled | None, tracing: bool) -> Context:
    problems, disk = Problems(), StoredDisk(files)
    application = load_application(disk.root, problems, disk=disk)
    if own:
        application.name = own.application.name
    python = Python(own.context.python.found if own else {})
    return Context(application, problems, tracing, python, optimising=own.context.optimising if own else True)


def compile_after(old: Compiled, files: Files, own: Compiled | None = None) -> Compiled:
    """Compiles the next version so that what has state stays where it is, as far as the files leave that open."""
    return compile_files(replace(files, places=old.plan.places), own)


def compile_context(
    context: Context, params: Path | None = None, overrides: Mapping[Scalar, Node] | None = None
) -> Compiled:
    """Raises InvalidApplication, and even then leaves in the context all that could be declared."""
    problems, disk = context.problems, context.application.disk
    if params:
        with problems.part():
            disk.files = replace(disk.files, params=read_text(params))
    given = read_params(disk.files.params or "", str(params or "params"), problems)
    declare_params(context, {**given, **(overrides or {})})
    declare_functions(context)
    declare_objects(context)
    for name in (*context.application.rules, *context.application.rules.broken):
        context.declare_rule(name[:], name.place if isinstance(name, Scalar) else NOWHERE)
    notations = _declare_notations(context)
    return _build(context, notations)


def _declare_notations(context: Context) -> list[Callable[[], None]]:
    found: list[Callable[[], None]] = []
    for suffix, package in _NOTATIONS.items():
        if texts := {path: text for path, text in context.application.texts.items() if path.lower().endswith(suffix)}:
            with context.problems.part():
                found.append(import_module(f"rejoinder.notations.{package}.lowering.declaring").declare(context, texts))
    for name in list(context.types.promised):
        context.types.get(name)
    return found


def _build(context: Context, notations: list[Callable[[], None]]) -> Compiled:
    application, problems = context.application, context.problems
    check_functions(context)
    declare_correlations(context)
    sources = read_sources(context)
    origins = [*application.sources, *application.sources.broken] or [DEFAULT_SOURCE]
    origins += [DEFAULT_SERVICE, *application.services, *application.services.broken]
    heard = read_services(context, origins)
    sinks, sink_keys = read_sinks(context, origins)
    sources = {name: unless_fed_back(source, sinks) for name, source in sources.items()}
    compile_rules(context)
    for add_operators in notations:
        with problems.part():
            add_operators()
    context.operators += [owner_of(kind) for kind in context.objects.values()]
    context.operators += filter(None, map(dedupe_operator, sources.values()))
    plan = Plan(str(application.name), context.operators, sources, sinks, heard, application.disk.files.places)
    lay_out(plan)
    check_services_of_circles(context, plan)
    for check in context.plan_checks:
        check(plan, sources)
    problems.raise_errors()
    warn_of_loose_ends(context, plan, sources)
    warn_of_endless_circles(context, plan)
    warn_of_clock_conditions(context)
    program = Program(
        sources, sinks, plan.stages, plan.shape, lambda task: Wiring(plan, task).bind(), partial(Rerouter, plan)
    )
    compiled = Compiled(application, program, envelope_source(context), sink_keys, problems.in_order(), plan, context)
    if not context.optimising:
        plan.optimised = cache(partial(_optimised_plan, compiled))
    return compiled


def _optimised_plan(compiled: Compiled) -> Plan:
    return compile_context(replace(stored_context(compiled.files, compiled, tracing=False), optimising=True)).plan
