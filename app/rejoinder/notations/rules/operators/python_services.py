"""Calls the function of a Python service, and checks what it gives."""

from collections.abc import Callable, Mapping
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.late_ids import following
from rejoinder.kernel.order import Item, Publish, consequence, derived_id, ordinal, sortable
from rejoinder.kernel.packing import as_key, pack, unpack
from rejoinder.kernel.table import Row
from rejoinder.model import values
from rejoinder.model.times import format_time
from rejoinder.model.types import ID, TIME, TYPE, Event, EventType, EventTypes
from rejoinder.notations.rules.operators.sessions import KEY, RULES


class PythonService:
    """A call that fails makes nothing and changes nothing; it becomes a dead letter."""

    def __init__(
        self,
        task: TaskContext,
        name: str,
        function: Callable[..., Any],
        types: EventTypes,
        outputs: Mapping[str, Publish],
    ) -> None:
        self._task, self._name, self._function, self._types, self._outputs = task, name, function, types, outputs

    def step(self, item: Item, event: Event, session: Row | None = None) -> None:
        key = as_key(session[KEY]) if session else None
        element = sortable(self._name) + sortable(key)
        try:
            made = self._call(event, session)
        except (Exception, SystemExit) as error:  # whatever the user's code raises
            return self._task.fail((*item[:3], consequence(item[3], element + b"\0")), self._name, error, event[ID])
        for number, (kind, attributes) in enumerate(made):
            identity = derived_id(event[TYPE], event[ID], item[0], self._name, key, number)
            new = (kind.name, item[0], following(identity, event[ID]), *attributes)
            path = consequence(item[3], element + ordinal(number))
            self._outputs[kind.name](item[0], item[1], item[2], path, new, self._name, (key, event[ID]))
        return None

    def _call(self, event: Event, session: Row | None) -> list[tuple[EventType, list[Any]]]:
        data = values.attributes_writer(self._types[event[TYPE]])(event)
        envelope = {"type": event[TYPE], "time": format_time(event[TIME]), "id": str(event[ID]), "data": data}
        slots = session and session[RULES].get(self._name)
        memory = unpack(slots[0]) if slots else {}  # kept packed, so that it is the same after a restore
        result = self._function(envelope, memory) if session else self._function(envelope)
        made = [self._read(each) for each in ([result] if isinstance(result, Mapping) else result or ())]
        if session and (memory or slots):
            session[RULES][self._name] = [pack(memory)]
        return made

    def _read(self, envelope: Any) -> tuple[EventType, list[Any]]:
        if not isinstance(envelope, Mapping) or not isinstance(envelope.get("data", {}), Mapping):
            raise values.BadValue("the function must give dictionaries with `type` and `data`")
        kind = self._types.get(str(envelope.get("type")))
        if not kind or kind.name not in self._outputs:
            raise values.BadValue(f"the function gave the type `{envelope.get('type')}`, which is not in `emits`")
        return kind, values.read_attributes(kind, envelope.get("data", {}))


def merge_memories(older: bytes, newer: bytes) -> bytes:
    return pack(unpack(newer) | unpack(older))
