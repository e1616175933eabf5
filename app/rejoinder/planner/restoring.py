"""Has a task's stored rows brought to the layouts that this release gives the same files."""

from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.generations import Generation
from rejoinder.kernel.state import StateSpec
from rejoinder.kernel.store import Store
from rejoinder.planner.carrying import Unfit, same
from rejoinder.planner.plan import Plan
from rejoinder.planner.state import Rewrites


def restore(plan: Plan, store: Store, service: str) -> None:
    """Comes before any table is claimed. Raises Incompatible."""
    for outdated in store.generations.outdated():
        table, spec = outdated.generation.table, outdated.generation.spec
        if spec and not outdated.generation.is_of_last_version:
            outdated.rewrite = rewrites_from(spec, plan).get(table, same)
    stored_specs = plan.specs_in_format_1() if store.is_format_1 else dict(store.specs)
    for operator in plan.operators_of(service):
        own = plan.specs[operator.id]
        stored = stored_specs.get(operator.id, own)
        for table, rewrite in rewrites_from(stored, plan).items():
            store.outdate(Generation(table, "outdated", stored), rewrite)
        store.declare(own)


def rewrites_from(stored: StateSpec, plan: Plan) -> Rewrites:
    """For rows that the same files have left. Raises Incompatible."""
    own = plan.specs[stored.id]
    try:
        if stored.routing != own.routing:
            raise Unfit("it is partitioned in another way")
        if stored.layout == own.layout:
            return {}
        return next(operator for operator in plan.stage_of if operator.id == own.id).state.rewrites(stored, own)
    except Unfit as why:
        raise Incompatible(f"the stored state of `{own.id}` cannot be opened: {why}") from None
