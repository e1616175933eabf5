"""The faults of a worker's disk, as in `kinds`. Its workers should be EVICTING, so that they read what they wrote."""

import os
import shutil
from contextlib import suppress

from tests.faults.kinds import kill_in_checkpoint

FLUSH_STEPS = ("flush", "flushed")


def _state_of(worker):
    return (worker.folder / "state").resolve()


def _files_of(worker):
    return sorted(os.path.join(folder, name) for folder, _, names in os.walk(_state_of(worker)) for name in names)


def _spoil(trial, harm, is_running):
    worker = trial.pick()
    is_running = trial.rng.random() < 0.5 if is_running is None else is_running
    if not is_running:
        worker.kill()
    harm(worker)
    if not is_running:
        trial.replace(worker)
    return "while its worker runs" if is_running else "before a restart"


def lose_disk(trial, is_running=None):
    def lose(worker):
        for topic in _state_of(worker).glob("*"):
            shutil.rmtree(topic, ignore_errors=True)

    return f"a disk is lost {_spoil(trial, lose, is_running)}"


def damage_disk(trial, is_running=None):
    """Some files are cut short, and some get a wrong byte."""

    def damage(worker):
        for file in _files_of(worker):
            with suppress(FileNotFoundError), open(file, "r+b") as opened:
                opened.seek(trial.rng.randrange(os.fstat(opened.fileno()).st_size or 1))
                trial.rng.choice([opened.truncate, lambda: opened.write(b"\x55"), opened.tell])()

    return f"a disk is damaged {_spoil(trial, damage, is_running)}"


def stale_disk(trial):
    """A worker gets a disk as another left it, however long ago."""
    ended = [worker for worker in trial.service.workers if not worker.running and _files_of(worker)]
    if not ended:
        return None
    worker = trial.pick()
    worker.kill()
    trial.start(*trial.workers.pop(worker), disk_of=trial.rng.choice(ended))
    return "a worker starts with a stale disk"


def share_disk(trial):
    worker, other = trial.pick(), trial.pick()
    if worker is other:
        return None
    trial.start(*trial.dismiss(worker), disk_of=other)
    return "two workers get one folder"


def fill_disk(trial):
    if not (worker := trial.pick_busy()):
        return None
    (full := worker.folder / "full").touch()
    with suppress(AssertionError):
        worker.wait(timeout=20)
    full.unlink()
    with suppress(AssertionError):
        worker.wait(timeout=10)  # it may have met the fault just now
    if worker.running:
        return None  # it had nothing to write
    assert worker.wait() == 2 and "cannot write state to" in worker.log, worker.log
    trial.replace(worker)
    return "a disk is full"


def kill_in_flush(trial, step=None):
    """Between Kafka's commit and the disk's, or right after both."""
    return kill_in_checkpoint(trial, step or trial.rng.choice(FLUSH_STEPS))


WEIGHTS = {lose_disk: 1.5, damage_disk: 2, stale_disk: 1.5, share_disk: 1, fill_disk: 1, kill_in_flush: 2}
