"""The instances of a business object, and how they are carried to the next version."""

from collections.abc import Mapping

from rejoinder.kernel.order import NEVER
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.table import WAKE, Row
from rejoinder.model.business_objects import BusinessObject
from rejoinder.planner.carrying import Convert, Unfit, converter, same
from rejoinder.planner.past import Past
from rejoinder.planner.state import Carried, Deploy, Rewrites, State
from rejoinder.sections.instances import STATE, UPDATED, VALUES, Entity, WindowedMeasure

INSTANCES = "instances"  # the purpose of its table


def owner_id(kind: BusinessObject) -> OperatorId:
    return OperatorId("object", kind.name)


def values_of(kind: BusinessObject) -> list[object]:
    """Equal for two versions whose instances have the same list of values."""
    return [(attribute.name, str(attribute.type), attribute.default) for attribute in kind.attributes.values()]


class ObjectState(State):
    def __init__(self, kind: BusinessObject) -> None:
        values = [(attribute.name, str(attribute.type)) for attribute in kind.attributes.values()]
        super().__init__({"section": kind.section, "key": [*map(str, kind.key.values())], "values": values})
        behaviour = kind.settings.behaviour
        windows = [behaviour.span] if isinstance(behaviour, WindowedMeasure) else []
        self.kind, self.past = kind, Past(kind.settings.expire, windows=windows)
        self.tables = {INSTANCES: owner_id(kind).table()}

    def carry(self, deploy: Deploy) -> Carried:
        carried = super().carry(deploy)
        if isinstance(deploy.successor, ObjectState):
            carried.is_urgent = _expiry(deploy.successor.kind) < _expiry(self.kind)
        return carried

    def _follow(self, deploy: Deploy) -> Rewrites:
        assert isinstance(deploy.successor, ObjectState)
        old, new = self.kind, deploy.successor.kind
        _check_identity(old, new)
        parts = {n: converter(a.type, new.attributes[n].type) for n, a in old.attributes.items() if n in new.attributes}
        reshaped = _is_reshaped(old, new, parts)
        retimed = new.settings.expire != old.settings.expire

        def rewrite(row: Row) -> Row:
            if reshaped:
                row[STATE] = {n: parts[n](value) for n, value in row[STATE].items() if n in parts}
                row[VALUES] = [row[STATE].get(n, attribute.default) for n, attribute in new.attributes.items()]
            if retimed:
                row[WAKE] = max(deploy.instant, min(row[UPDATED] + _expiry(new), NEVER))
            return row

        return {self.tables[INSTANCES]: rewrite} if reshaped or retimed else {}


def _expiry(kind: BusinessObject) -> int:
    return 2 * NEVER if kind.settings.expire is None else kind.settings.expire


def _check_identity(old: BusinessObject, new: BusinessObject) -> None:
    if old.section != new.section or type(old.settings.behaviour) is not type(new.settings.behaviour):
        raise Unfit("it becomes another kind of business object")
    if len(old.key) != len(new.key) or {*map(converter, old.key.values(), new.key.values())} - {same}:
        raise Unfit("its key changes")


def _is_reshaped(old: BusinessObject, new: BusinessObject, parts: Mapping[str, Convert]) -> bool:
    """Only an entity can be. Raises Unfit."""
    converts = any(part is not same for part in parts.values())
    is_entity = isinstance(new.settings.behaviour, Entity)
    if not is_entity and (converts or list(old.attributes) != list(new.attributes)):
        raise Unfit("the type of its value changes")
    if any(t.optional and not new.attributes[n].type.optional for n, t in old.declared.items() if n in parts):
        raise Unfit("an attribute that can be null no longer can")
    return is_entity and (converts or values_of(old) != values_of(new))
