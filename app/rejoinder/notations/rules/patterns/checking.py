"""Checks one use of a pattern: tells each node's kind, reads its precondition, and leaves the rest to the kind."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.model import document
from rejoinder.model.declarations import PatternDeclaration
from rejoinder.model.document import Entries, Scalar
from rejoinder.model.problems import Mistake, Problems, nearest
from rejoinder.model.reading import read_declaration
from rejoinder.notations.rules.nodes.kind import NodeKind
from rejoinder.notations.rules.nodes.kinds import KINDS
from rejoinder.notations.rules.patterns.aggregates import Aggregates, warn_of_long_span
from rejoinder.notations.rules.patterns.graph import Node, Pattern, Port
from rejoinder.notations.rules.patterns.scopes import NEEDS_SESSION, Checking
from rejoinder.notations.rules.patterns.spans import read_calendar_name, read_span
from rejoinder.notations.rules.patterns.structure import find_port, in_order
from rejoinder.sections.context import Context


def check_pattern(
    context: Context,
    pattern: Pattern,
    declared: PatternDeclaration,
    inputs: Mapping[str, Expr],
    around: tuple[str, ...],
) -> None:
    """Errors are left in the context's problems; the pattern can be compiled only if there were none."""
    scope = Scope(context, inputs=inputs, hook=Aggregates(pattern).hook)
    checking, problems = Checking(context, pattern, scope, around, partial(check_pattern, context)), context.problems
    for name in in_order(declared.nodes, problems):
        pattern.nodes[name.text] = Node(name.text, pattern, name.place, Binder(name.text))  # until its kind is known
        with problems.part():
            pattern.nodes[name.text] = _of_its_kind(name, declared.nodes[name], pattern, problems)
    for node in pattern.own_nodes(NodeKind):
        with problems.part():
            _check_node(checking, node)
    for node in pattern.own_nodes(NodeKind):
        with problems.part():
            if node.after:
                node.after.unless = [find_port(port, pattern.nodes) for port in node.declared.unless or ()]
    _warn_of_idle_calendars(pattern, problems)
    if not declared.signals:
        problems.error("this pattern has no signal", declared.place, "add a node such as {signal: {}, after: …}")


def _warn_of_idle_calendars(pattern: Pattern, problems: Problems) -> None:
    """A signal's steps are read later, and in the short form of a rule it shares its key with the event condition."""
    nodes = [node for node in pattern.own_nodes(NodeKind) if node.calendar and not node.broken]
    sliding = {aggregate.binder for aggregate in pattern.aggregates if aggregate.slides}

    def counts(node: NodeKind[Any]) -> bool:
        read = (binder for expr in node.expressions() for binder, _ in expr.fields())
        return node.counts_time or node.ends_pattern or "within" in node.declared.given or not sliding.isdisjoint(read)

    used = [node.declared.given["calendar"] for node in nodes if counts(node)]
    for place in (node.declared.given["calendar"] for node in nodes):
        if place not in used:
            hint = "it goes with `timer`, `every`, `cron` or `within`; a condition can ask is_working_time(time(), …)"
            problems.warn("this calendar has nothing to count", place, hint)


def _of_its_kind(name: Scalar, written: document.Node, pattern: Pattern, problems: Problems) -> Node:
    if not isinstance(written, Entries):
        raise Mistake("expected a mapping of keys to values here", written.place)
    kind = next((kind for kind in KINDS if kind.key in written), None)
    own = Entries({key: value for key, value in written.items() if _belongs(key, kind, problems)})
    own.place = written.place
    if not kind:
        raise Mistake(f"the node `{name}` is of no kind", name.place, nearest("", [kind.key for kind in KINDS]))
    if kind.needs and kind.needs not in own:
        raise Mistake(f"the {kind.kind} `{name}` needs `{kind.needs}`", name.place)
    declared = read_declaration(kind.declaration, own, problems)
    for key in ("unless",) if kind.has_own_within else ("unless", "within"):
        if key in own and declared.after is None:
            problems.error(f"`{key}` needs `after`", declared.given[key])
    return kind(name.text, pattern, name.place, Binder(name.text), declared=declared)


def _belongs(key: Scalar, kind: type[NodeKind[Any]] | None, problems: Problems) -> bool:
    keys = kind.declaration.keys() if kind else []
    if key in keys:
        return True
    known = dict.fromkeys(name for each in KINDS for name in each.declaration.keys())  # noqa: SIM118 - no dictionary
    if key not in known:
        problems.error(f"unknown key `{key}`", key.place, nearest(key, known))
    elif kind:
        others = [name for name in keys if name not in (kind.key, "description")]
        hint = f"a {kind.kind} has `{kind.needs}`" if key == "after" else nearest("", others)
        problems.error(f"`{key}` does not belong in this {kind.kind}", key.place, hint)
    return False


def _check_node(checking: Checking, node: NodeKind[Any]) -> None:
    problems = checking.problems
    node.ports = {port: Port(node, port) for port in node.name_ports()}
    if node.name == "cause":
        problems.error("`cause` cannot name a node", node.place, "it stands for the port that was activated last")
    if node.declared.calendar:
        node.calendar = read_calendar_name(node.declared.calendar, checking.scope)
        hook = Aggregates(checking.pattern, node.calendar).hook
        checking = replace(checking, scope=replace(checking.scope, hook=hook))
    failures = problems.failures
    with problems.part():
        _check_preconditions(checking, node)
    scope = checking.scope_after(node)
    if problems.failures > failures:
        if not node.takes_events:
            return
        scope = replace(scope, out_of_reach=dict.fromkeys([*checking.pattern.nodes, "cause"], ""))
    node.check(checking, scope)
    node.broken = node.broken or bool(node.declared.after and not node.after)


def _check_preconditions(checking: Checking, node: NodeKind[Any]) -> None:
    declared = node.declared
    node.read_preconditions(checking)
    node.ancestors = list(dict.fromkeys(n for p in (node.after, node.stop) if p for n in p.ancestors))
    if node.after and declared.within is not None and not node.has_own_within:
        with checking.problems.part():
            node.after.within = read_span(declared.within, checking.scope, "within", node.calendar)
            warn_of_long_span(checking.pattern, node.after.within, declared.within.place, checking.scope)
    if node.after and node.only_listens and not checking.pattern.correlation:
        cause = f"this {node.kind} can never follow another node"
        checking.problems.error(cause, declared.given["after"], NEEDS_SESSION)
