"""Makes events of a query's rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from rejoinder.expressions.fitting import always_fits, fit
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.late_ids import following
from rejoinder.kernel.order import Handler, Item, Provenance, Publish, consequence, derived_id, sortable
from rejoinder.model.times import format_time
from rejoinder.model.types import ID, Event, EventType
from rejoinder.notations.sql.operators.faults import Faults
from rejoinder.notations.sql.operators.rows import Reading, Row


class Results:
    def __init__(
        self, task: TaskContext, rule: str, name: str, kind: EventType, publish: Publish, faults: Faults
    ) -> None:
        """`name` is the query's, which differs from its type's for INSERT INTO."""
        self.rule, self.faults, self._name = rule, faults, name
        self._task, self._type, self._rank, self._publish = task, kind.name, sortable(name), publish
        self._checks = [
            (at, a.type, a.name) for at, a in enumerate(kind.attributes.values()) if not always_fits(a.type)
        ]

    def emit(
        self,
        item: Item,
        cause: str | None,
        place: bytes,
        row: Row,
        provenance: Provenance,
        earlier: Sequence[str] = (),
        *way: object,
    ) -> None:
        """`cause` is the id of the event that arrived, if one did, and `earlier` are those of other causes.

        `place` sorts the outputs of a step. `way` goes into the id, where the cause and the place are not enough.
        """
        values = list(row)
        try:
            for at, kind, name in self._checks:
                values[at] = fit(values[at], kind, name)
        except Exception as why:
            self.fail(item, cause, why)
            return
        time = item[0]
        identity = following(derived_id(self._name, cause, time, place, *way), cause, earlier)
        event = self._type, time, identity, *values
        self._publish(time, item[1], item[2], consequence(item[3], self._rank + place), event, self.rule, provenance)

    @property
    def is_traced(self) -> bool:
        return self._task.trace is not None

    def note(self, item: Item, what: str, values: Mapping[str, Any] | None = None) -> None:
        """For `explain`."""
        if self._task.trace:
            self._task.trace(item, self.rule, None, "", what, {"values": values} if values else {})

    def report(self, item: Item, cause: str | None) -> None:
        """Ends a step of one key in which something could not be worked out."""
        for why in self.faults.take()[:1]:
            self.fail(item, cause, why)

    def fail(self, item: Item, cause: str | None, reason: object) -> None:
        self._task.fail(item, self.rule, reason, cause or f"due at {format_time(item[0])}")


def as_session(key: Row | None) -> Any:
    """A key as responses and `explain` name it."""
    return key[0] if key and len(key) == 1 else key or None


def row_by_row(reading: Reading, results: Results) -> Handler:
    faults = results.faults

    def handle(item: Item, event: Event) -> None:
        if (row := reading.row(event)) is not None:
            results.emit(item, event[ID], b"", row[1:], (None, event[ID]))
        elif faults:
            results.report(item, event[ID])

    return handle
