"""Checks the `rules` section, and the patterns and actions that no rule uses."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Expr
from rejoinder.expressions.values import folded, read_arguments, read_setting
from rejoinder.model.declarations import PatternDeclaration, RuleDeclaration, StepDeclaration, Typed
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, nearest
from rejoinder.model.reading import read_declaration
from rejoinder.model.types import BOOLEAN
from rejoinder.notations.rules.correlations import Correlation, find_correlation
from rejoinder.notations.rules.lowering.rule_operators import operator_of, session_rule_of, silence_operator
from rejoinder.notations.rules.lowering.sessions import SessionRule, session_operator
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.patterns.checking import check_pattern
from rejoinder.notations.rules.patterns.graph import Pattern
from rejoinder.notations.rules.patterns.rule_code import RuleWriter, SwitchedOff, WrittenRules
from rejoinder.notations.rules.steps import StepReader, read_inputs
from rejoinder.sections.context import Context
from rejoinder.sections.own_subtypes import own_subtypes

_SIGNAL_OPTIONS = ("reset", "limit", "silence", "silence_per")


def compile_rules(context: Context) -> None:
    session_rules: dict[tuple[str, Correlation], list[SessionRule]] = defaultdict(list)
    problems = context.problems
    for name, declared in sorted(context.application.rules.items()):
        with problems.part():
            failures, service = problems.failures, context.service_of(name)
            _check_step_names(context, declared.then)
            top = _check_rule(context, name, declared)
            enabled = declared.enabled is None or read_setting(declared.enabled, Scope(context), BOOLEAN, "enabled")
            if not enabled:
                context.of(SwitchedOff)[name.text] = top
            if problems.failures > failures or not enabled:
                continue
            emits = (kind for signal in top.own_nodes(Signal) for kind in signal.reaction.types)
            own = own_subtypes(context, name.text, top.named_types(), emits)
            for pattern in top.family():
                pattern.own = own
            rule = RuleWriter(name.text, top, name.place, context.tracing, context.optimising)
            context.of(WrittenRules)[rule.name] = rule
            if top.correlation:
                session_rules[service, top.correlation].append(session_rule_of(rule))
            else:
                context.operators.append(operator_of(rule, service, name.place))
            context.operators += [silence_operator(rule.name, *firing, service) for firing in rule.firings.items()]
    context.operators += [session_operator(*where, found) for where, found in session_rules.items()]
    _check_unused(context)


def _check_step_names(context: Context, then: Node) -> None:
    """These do not depend on the pattern, so a mistake in that need not hide them."""
    for steps in then.values() if isinstance(then, Entries) else [then]:
        for step in steps if isinstance(steps, Items) else ():
            for key, name in step.items() if isinstance(step, Entries) else ():
                with context.problems.part():
                    if key == "emit" and isinstance(name, Scalar) and name:
                        context.types.find(name, name.place)
                    elif key == "update" and isinstance(name, Scalar) and name:
                        context.objects.find(name)


def _check_rule(context: Context, name: Scalar, declared: RuleDeclaration) -> Pattern:
    written, title = _pattern_of(context, name, declared)
    wanted = read_inputs(context, written.inputs)
    inputs = _unknown_inputs(context, written.inputs)  # so that a wrong argument hides no other error
    with context.problems.part():
        place = declared.given.get("with") or declared.given.get("pattern", name.place)
        given = read_arguments(wanted, declared.arguments, Scope(context), place, title or "the pattern", "input")
        inputs = {key: folded(value, place) for key, value in given.items()}
    top = _check_pattern(context, written, inputs, title)
    for node in top.own_nodes(Signal):
        node.head(name.text)
    reader, place_in_then = StepReader(context, name.text), 0
    for signal, steps in _steps_by_signal(context, declared.then, written.signals).items():
        if isinstance(named := top.nodes[signal], Signal) and named.scope:
            named.take_steps(list(enumerate(reader.read_all(steps, named.scope), place_in_then)))
        place_in_then += len(steps)
    return top


def _check_pattern(context: Context, written: PatternDeclaration, inputs: Mapping[str, Expr], title: str) -> Pattern:
    top = Pattern(find_correlation(context, written.correlation) if written.correlation else None, None)
    check_pattern(context, top, written, inputs, (title,))
    return top


def _pattern_of(context: Context, name: Scalar, declared: RuleDeclaration) -> tuple[PatternDeclaration, str]:
    if (declared.pattern is None) == (declared.event is None):
        raise Mistake(f"the rule {name} needs either `pattern` or `event`", name.place)
    if declared.pattern is None:
        return _long_form(name, declared), ""
    for key in ("when", "calendar", "correlation", *_SIGNAL_OPTIONS):
        if key in declared.given:
            hint = "it belongs in the pattern" + (", on a signal" if key in _SIGNAL_OPTIONS else "")
            context.problems.error(f"`{key}` goes with `event`, not with `pattern`", declared.given[key], hint)
    if not isinstance(declared.pattern, Scalar):
        return read_declaration(PatternDeclaration, declared.pattern, context.problems), ""
    context.used.add(("pattern", declared.pattern.text))
    return context.application.patterns.find(declared.pattern), declared.pattern.text


def _long_form(name: Scalar, declared: RuleDeclaration) -> PatternDeclaration:
    def node(keys: tuple[str, ...], **more: Any) -> Entries:
        entries = {Scalar.at(key, declared.given[key]): getattr(declared, key) for key in keys if key in declared.given}
        return Entries(entries | {Scalar.at(key, name.place): value for key, value in more.items()})

    event, signal = Scalar.at("event", name.place), Scalar.at("signal", name.place)
    nodes = {
        event: node(("event", "when", "calendar")),
        signal: node((*_SIGNAL_OPTIONS, "calendar"), signal=None, after=event),
    }
    return PatternDeclaration.model_construct(nodes=nodes, correlation=declared.correlation)


def _steps_by_signal(context: Context, then: Node, signals: list[str]) -> dict[str, list[StepDeclaration]]:
    if not signals:
        raise AlreadyReported
    if isinstance(then, Scalar) or (isinstance(then, Entries) and {"emit", "update", "do"} & (then.keys() - signals)):
        raise Mistake("`then` takes a list of steps", then.place, "write [{emit: Type}]")
    if isinstance(then, Items) and len(signals) > 1:
        raise Mistake("this pattern has several signals, so `then` must name them", then.place, nearest("", signals))
    found: dict[str, list[StepDeclaration]] = {}
    for signal, steps in then.items() if isinstance(then, Entries) else [(Scalar(signals[0]), then)]:
        if signal not in signals:
            context.problems.error(f"this pattern has no signal `{signal}`", signal.place, nearest(signal, signals))
        elif not isinstance(steps, Items):
            context.problems.error("expected a list of steps here", steps.place)
        else:
            found[signal] = []
            for step in steps:
                with context.problems.part():
                    found[signal].append(read_declaration(StepDeclaration, step, context.problems))
    return found


def _unknown_inputs(context: Context, declared: Mapping[Scalar, Typed]) -> dict[str, Expr]:
    return {name: Expr("unknown", attribute.type) for name, attribute in read_inputs(context, declared).items()}


def _check_unused(context: Context) -> None:
    application = context.application
    nodes = (node for pattern in application.patterns.values() for node in pattern.nodes.values())
    inner = [node.get(Scalar("pattern")) for node in nodes if isinstance(node, Entries)]
    for name, pattern in sorted(application.patterns.items(), key=lambda entry: entry[0] in inner):
        if ("pattern", name) not in context.used:
            with context.problems.part():
                _check_pattern(context, pattern, _unknown_inputs(context, pattern.inputs), name.text)
    for name, action in application.actions.items():
        if ("action", name) not in context.used:
            with context.problems.part():
                scope = Scope(context, inputs=_unknown_inputs(context, action.inputs))
                StepReader(context, name.text).read_all(action.steps, scope, (name.text,))
