"""Brings a task's stored rows to the layouts that this release gives the same files."""

from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.store import Store
from rejoinder.planner.carrying import Unfit
from rejoinder.planner.plan import Plan


def restore(plan: Plan, store: Store, service: str) -> None:
    """Comes before any table is claimed. Raises Incompatible."""
    stored_specs = plan.specs_in_format_1() if store.is_format_1 else dict(store.specs)
    for operator in plan.operators_of(service):
        own = plan.specs[operator.id]
        stored = stored_specs.get(operator.id, own)
        try:
            if stored.routing != own.routing:
                raise Unfit("it is partitioned in another way")
            if stored.layout != own.layout:
                for table, rewrite in operator.state.rewrites(stored, own).items():
                    store.rewrite(table, rewrite)
        except Unfit as why:
            raise Incompatible(f"the stored state of `{operator.name}` cannot be opened: {why}") from None
        store.declare(own)
