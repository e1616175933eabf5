"""Makes one operator of each family: the actions that nest in each other."""

from collections.abc import Iterable, Mapping, Sequence

from rejoinder.expressions.tree import Expr
from rejoinder.kernel.order import Handler
from rejoinder.kernel.state import OperatorId
from rejoinder.model.problems import Mistake
from rejoinder.notations.dura.lowering import names
from rejoinder.notations.dura.lowering.actions import Action
from rejoinder.notations.dura.lowering.catalogue import Definitions
from rejoinder.notations.dura.lowering.joining import faults_of
from rejoinder.notations.dura.lowering.queries import attributes_read, begin_reader
from rejoinder.notations.dura.operators.actions import Actions
from rejoinder.planner.operators import DEFAULT_SERVICE, ONE, Intake, Operator, Output, Route, Wires
from rejoinder.planner.past import NoPast
from rejoinder.planner.state import State


def families_of(actions: Iterable[Action]) -> list[list[Action]]:
    """In each, the outermost action comes first."""
    family_of: dict[Action, set[Action]] = {}
    for action in actions:
        members = {action}.union(*(family_of.get(other, {other}) for other in (action, *action.below.values())))
        family_of |= dict.fromkeys(members, members)
    families = {id(members): members for members in family_of.values()}.values()
    return [sorted(members, key=lambda action: (-action.workflow.height, action.name)) for members in families]


def family_operator(family: Sequence[Action], rules: Mapping[Action, str], catalogue: Definitions) -> Operator:
    """`rules` has the name by which `services` lists each action. Raises Mistake."""
    first = family[0]
    owner = OperatorId("actions", first.name)
    feedback = {kind: a for a in family if (kind := a.signature.events.get(names.FEEDBACK))}
    read, exprs = dict.fromkeys(feedback), list[Expr]()
    for action in family:
        read |= dict.fromkeys(action.reads())
        exprs += action.exprs

    def bind(wires: Wires) -> Mapping[str, Handler]:
        plans = {action.name: action.bind(wires) for action in family}
        actions = Actions(wires.task, wires.stage, owner, wires.stage_number, plans, faults_of(wires))
        handlers = {action.signature.call.name: actions.requests(plans[action.name]) for action in family}
        for kind in read:
            answers = plans[feedback[kind].name] if kind in feedback else None
            handlers[kind.name] = actions.events(kind.name, answers, begin_reader(kind))
        return handlers

    intakes = [Intake(action.signature.call, Route(ONE)) for action in family]
    intakes += [Intake(k, Route(ONE), None if k in feedback else attributes_read(k, exprs, catalogue)) for k in read]
    made = (kind for action in family for kind in action.signature.events.values())
    outputs = [Output(kind, optional=True) for kind in made if kind not in feedback]
    operator = Operator(owner, bind, _service(family, rules, catalogue), [rules[a] for a in family], intakes, outputs)
    operator.reads_objects_in(exprs)
    operator.single, operator.bound = "actions have no key", "each instance, until it and its sub-actions have ended"
    operator.state = State({"actions": [action.shape for action in family]}, past=NoPast())
    operator.code = [action.code for action in family]
    operator.place = first.signature.name.place
    return operator


def _service(family: Sequence[Action], rules: Mapping[Action, str], catalogue: Definitions) -> str:
    listed = {service: action for action in family if (service := catalogue.context.services.get(rules[action]))}
    if len(listed) > 1:
        (one, first), (other, second), *_ = listed.items()
        message = (
            f"`{first.name}` and `{second.name}` belong to one nest of actions, but to the services {one} and {other}"
        )
        raise Mistake(message, second.signature.name.place, "list them in one service")
    return next(iter(listed), DEFAULT_SERVICE)
