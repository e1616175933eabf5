"""The faults. Each takes a trial, and returns the name to count it under; or None if it could not happen now."""

import signal
import time

from rejoinder.cluster.versions.store import Versions
from tests.faults.trial import PATIENCE, ROLES
from tests.kafka.service import until

STEPS = ("begin", "outputs", "written", "offsets", "committed")
TAKE_OVER_STEPS = ("fence", "restore", "claimed", "cleared")
MOST_WORKERS = 3
HOLDERS = ("delivery", "repeated", "Delays")
WARMING_STEPS = {
    "replaying": lambda version: version.warmth,
    "caught up": lambda version: version.warmth and version.warmth.step != "replaying",
    "instant": lambda version: version.instant is not None,
    "delivered": lambda version: not version.is_warming,
}


def kill(trial):
    worker = trial.pick()
    worker.kill()
    trial.replace(worker)
    return "kill -9"


def _aim(trial, step, worker):
    """A random fault may come to nothing. One that a test names must happen, however long the worker takes to join."""
    patience = PATIENCE if step else 10
    return worker or trial.pick_busy(), step or trial.rng.choice(STEPS), patience


def kill_in_checkpoint(trial, step=None, role="", worker=None):
    worker, step, patience = _aim(trial, step, worker)
    if not worker or not trial.trap(worker, f"{step} SIGKILL {role}", patience):
        return None
    worker.wait()
    trial.replace(worker)
    return f"kill -9 at the step `{step}`"


def freeze_in_checkpoint(trial, step=None, role="", worker=None):
    """Past its session, and until another has done its work: it wakes believing that its tasks are its own."""
    worker, step, patience = _aim(trial, step, worker)
    if not worker or not trial.trap(worker, f"{step} SIGSTOP {role}", patience):
        return None
    others = {role for other, roles in trial.workers.items() if other is not worker for role in roles}
    stand_in = None if others.issuperset(trial.workers[worker]) else trial.start(*trial.workers[worker])
    trial.recover()
    worker.signal(signal.SIGCONT)
    time.sleep(1)
    if stand_in and len(trial.workers) > MOST_WORKERS:
        trial.dismiss(stand_in)
    return "freeze past the session, in a checkpoint"


def freeze(trial):
    worker = trial.pick()
    worker.signal(signal.SIGSTOP)
    time.sleep(trial.rng.uniform(0.3, 1.7) * trial.session)
    worker.signal(signal.SIGCONT)
    return "freeze for about a session"


def terminate(trial):
    trial.start(*trial.dismiss(trial.pick()))
    return "SIGTERM"


def join_or_leave(trial):
    spare = [w for w in trial.workers if {r for o, rs in trial.workers.items() if o is not w for r in rs} == set(ROLES)]
    if spare and (len(trial.workers) >= MOST_WORKERS or trial.rng.random() < 0.5):
        trial.dismiss(trial.rng.choice(spare))
        return "a worker leaves"
    trial.start(*trial.rng.sample(ROLES, trial.rng.randint(1, len(ROLES)))).ready()
    return "a worker joins"


def disturb_take_over(trial, step=None):
    """A newcomer dawdles at a step of its take-over, while the tasks are placed anew."""
    step = step or trial.rng.choice(TAKE_OVER_STEPS)
    old = trial.pick()
    slow = trial.start(*trial.workers[old], TRAP=f"{step} {trial.session}")
    slow.until(lambda: "TRAP" in slow.log or slow.get("/readyz")[0] == 200, "a take-over")
    trial.dismiss(old)
    return "a rebalance during a take-over" if "TRAP" in slow.log else "a worker leaves"


def kill_standby_in_take_over(trial, step=None):
    """A worker is killed, and so is a standby that has come to a step of taking one of its tasks."""
    step, owner = step or trial.rng.choice(TAKE_OVER_STEPS), trial.pick_busy()
    standbys = [worker for worker in trial.workers if owner and worker.standbys() & owner.tasks()]
    if not standbys:
        return None
    standby = trial.rng.choice(standbys)
    has_died = trial.trap(standby, f"{step} SIGKILL", 20, cause=owner.kill)
    trial.replace(owner)
    if not has_died:
        return "kill -9"
    standby.wait()
    trial.replace(standby)
    return "kill -9, and of the standby during its take-over"


def rescale(trial, partitions=None, step=None, role=""):
    """Half the time a worker is killed in a transaction soon after, which is mostly one of its handovers."""
    partitions = partitions or trial.rng.randint(1, 7)
    done = trial.service.cli("rescale", "--partitions", partitions, "--yes", "--wait", 0)
    assert done.returncode == 0, done.stderr
    if (step or trial.rng.random() < 0.5) and kill_in_checkpoint(trial, step, role):
        return "a rescale, and kill -9"
    return "a rescale"


def deploy_warm(trial, reset=None, kill_at=None):
    """The same files, with some state built again from history: no response may change. Mostly a worker is killed when
    the deploy has come to one of its steps, or all are."""
    service, reset = trial.service, reset or trial.rng.sample(HOLDERS, trial.rng.randint(1, len(HOLDERS)))
    kill_at = kill_at or trial.rng.choice([*WARMING_STEPS, ""])
    versions = Versions(service.settings, service.compiled)
    number = versions.deploy(service.compiled.files, len(versions.history()), "trial", reset=reset).number
    if kill_at:
        until(lambda: WARMING_STEPS[kill_at](versions.latest()), kill_at, PATIENCE)
        for worker in trial.rng.sample(list(trial.workers), trial.rng.choice([1, len(trial.workers)])):
            worker.kill()
            trial.replace(worker)
    assert versions.wait(number, PATIENCE).in_effect, f"version {number} is not in effect: {versions.latest()}"
    return f"a warm deploy, and kill -9 at the step `{kill_at}`" if kill_at else "a warm deploy"


def restart_broker(trial, node=None, clean=None, down=None):
    if not trial.cluster:
        return None
    node, clean = node or trial.rng.choice(trial.cluster.nodes), trial.rng.random() < 0.3 if clean is None else clean
    node.stop(patience=30 if clean else 0)
    if down is None and len(trial.cluster.nodes) > 1:
        trial.recover()  # the others must carry on without it
    time.sleep(trial.rng.uniform(0, 5) if down is None else down)
    node.start()
    trial.cluster.wait_until_up()
    wait_until_in_sync(trial)
    return "a broker is restarted" if clean else "a broker is killed"


def wait_until_in_sync(trial):
    """Losing a second copy while the first is catching up would be more than the cluster is built for."""
    while len(trial.cluster.nodes) > 1:
        topics = trial.service.admin.list_topics(timeout=60).topics.values()
        if all(len(part.isrs) == len(part.replicas) for topic in topics for part in topic.partitions.values()):
            return
        time.sleep(0.5)


WEIGHTS = {
    kill: 3,
    kill_in_checkpoint: 6,
    freeze_in_checkpoint: 4,
    freeze: 2,
    terminate: 2,
    join_or_leave: 3,
    disturb_take_over: 2,
    kill_standby_in_take_over: 2.5,
    restart_broker: 1.5,
    rescale: 2.5,
    deploy_warm: 2.5,
}
