"""The steps of a rule's `then`, and of actions."""

from dataclasses import dataclass, replace
from decimal import ROUND_HALF_EVEN, Decimal

from tests.reference.events import Event, fields_of, lineage
from tests.reference.expressions import value_of, values_of
from tests.reference.objects import Update


@dataclass
class DeadLetter:
    attribute: str


def perform(application, step, scope, service):
    """Yields events, updates and dead letters."""
    scopes = [scope]
    if "for_each" in step:
        scopes = [scope.with_names(item=item) for item in value_of(step["for_each"], scope) or []]
        scope.seen["step for_each"] += len(scopes) > 1
    for inner in scopes:
        if not value_of(step.get("when", True), inner):
            scope.seen["step when"] += 1
        elif "emit" in step:
            yield _emit(application, step, inner, service)
        elif "update" in step:
            yield _update(step, inner)
        else:
            scope.seen["step do"] += 1
            action = application["actions"][step["do"]]
            inputs = {name: written.get("default") for name, written in action["inputs"].items()}
            params = {name: written["default"] for name, written in application.get("params", {}).items()}
            inside = replace(inner, inputs={**params, **inputs, **values_of(step["with"], inner)}, names={}, nodes={})
            for nested in action["steps"]:
                yield from perform(application, nested, inside, service)


def _emit(application, step, scope, service):
    inputs = {name: value for name, value in scope.inputs.items() if name not in application.get("params", ())}
    offered = {**inputs, **scope.names, **values_of(step.get("with", {}), scope)}
    return make_event(application, step["emit"], offered, scope.now, service)


def make_event(application, name, offered, now, service):
    data = {}
    for attribute, declared in fields_of(application, name).items():
        value = offered.get(attribute, declared.get("default"))
        if value is None and not declared["type"].startswith("optional"):
            return DeadLetter(attribute)
        if value is not None and "decimal" in declared["type"]:
            value = Decimal(value).quantize(Decimal("0.01"), ROUND_HALF_EVEN)
        data[attribute] = value
    return Event(lineage(application, name), now, None, data, service)


def _update(step, scope):
    declared = scope.objects.declared[step["update"]]
    key = values_of(step["key"], scope)
    operation = next(word for word in ("add", "set", "sample", "delete") if word in step)
    written = step[operation]
    value = values_of(written, scope) if isinstance(written, dict) else value_of(written, scope)
    for name, part in [*key.items(), *(value.items() if isinstance(value, dict) else [(operation, value)])]:
        if part is None:
            return DeadLetter(name)
    scope.seen[f"update {'entity ' * ('attributes' in declared)}{operation}"] += 1
    return Update(step["update"], tuple(key[name] for name in declared["key"]), operation, value)
