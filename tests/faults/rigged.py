"""The `rejoinder` command, with traps in its Kafka client. The product itself has no such switches.

A trap is the text `STEP ACTION [ROLE]`, in the variable TRAP or written later to the file `trap` in --data-dir. It goes
off once. Steps of a checkpoint count only where it holds responses, lines of a followed file, or a task's handover.
With the variable EVERY_CHECKPOINT, they all count.

    STEP     fence, restore: before and after a fence, of its own id or another's
             claimed, cleared: after a claim, and once all earlier owners are shut out
             begin, outputs, written, offsets, committed: as in `Transactions`
             flush, flushed: before and after a local copy gets what Kafka has committed
    ACTION   a signal's name, which the worker sends itself; or seconds to sleep

While there is a file `full` in --data-dir, so is its disk. With the variable EVICTING, copies are flushed every few
checkpoints, and nearly all rows are evicted.

SABOTAGE takes a safeguard out, to show that the fault run notices: `fencing` or `transaction`.
"""

import errno
import os
import re
import signal
import sys
import threading
import time
import uuid
from pathlib import Path

from confluent_kafka import Producer

from rejoinder.cli.main import main
from rejoinder.cluster import checkpoint, claims, local_copy
from rejoinder.cluster.topics import SUFFIX
from rejoinder.kernel.saved_rows import RowsOnDisk

SABOTAGE, EVERY_CHECKPOINT = os.environ.get("SABOTAGE"), "EVERY_CHECKPOINT" in os.environ
TRAP = Path(next(word for word in sys.argv if word.startswith("--data-dir=")).partition("=")[2]) / "trap"
_springing = threading.Lock()


def spring(step, role, producer=None):
    with _springing:
        words = TRAP.read_text().split() if TRAP.exists() else ()
        if not words or words[0] != step or words[2:] not in ([], [role]):
            return
        if producer is not None:
            producer.flush(5)  # so that the broker really holds half a checkpoint
        print(f"TRAP {step} {words[1]} in {role}", file=sys.stderr, flush=True)
        TRAP.unlink()
    if words[1].startswith("SIG"):
        signal.raise_signal(signal.Signals[words[1]])
    else:
        time.sleep(float(words[1]))


class RiggedProducer:
    def __init__(self, config):
        self.role, self.armed = config["transactional.id"].split(".")[-2], False
        if SABOTAGE == "fencing":
            config["transactional.id"] += uuid.uuid4().hex
        elif SABOTAGE == "transaction":
            del config["transactional.id"]
        self.real, self.transactional = Producer(config), "transactional.id" in config
        self.list_topics, self.poll, self.outputs_done = self.real.list_topics, self.real.poll, False

    def at(self, step):
        if self.armed:
            spring(step, self.role, self.real)

    def init_transactions(self, timeout):
        spring("fence", self.role)
        if self.transactional:
            self.real.init_transactions(timeout)
        spring("restore", self.role)

    def begin_transaction(self):
        self.outputs_done = False
        self.at("begin")
        if self.transactional:
            self.real.begin_transaction()

    def produce(self, topic, *record, **more):
        if not self.outputs_done and ".changelog" in topic:
            self.outputs_done = True
            self.at("outputs")
        self.real.produce(topic, *record, **more)

    def send_offsets_to_transaction(self, *arguments):
        self.at("written")
        if self.transactional:
            self.real.send_offsets_to_transaction(*arguments)
        self.at("offsets")

    def commit_transaction(self, timeout):
        self.at("written")
        if self.transactional:
            self.real.commit_transaction(timeout)
        else:
            self.real.flush(timeout)
        self.at("committed")


def _commit(self, checkpoints, group_metadata, commit=checkpoint.Transactions.commit):
    topics = {record.topic for writes in checkpoints for record in writes.records}
    is_handover = any(".changelog" in topic for topic in topics)
    has_output = any(topic.endswith(".responses") or self._producer.role == "file" for topic in topics)
    self._producer.armed = TRAP.exists() and (is_handover or has_output or EVERY_CHECKPOINT)
    commit(self, checkpoints, group_metadata)


def _is_clear(self, asides, reached, is_clear=claims.Succession.is_clear):
    role = re.sub(SUFFIX, "", self._claims.group).rpartition(".")[2]
    spring("claimed", role)
    if answer := is_clear(self, asides, reached):
        spring("cleared", role)
    return answer


def _flush(self, note, flush=RowsOnDisk.flush):
    if TRAP.with_name("full").exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    spring("flush", "")
    flush(self, note)
    spring("flushed", "")


if __name__ == "__main__":
    RowsOnDisk.flush = _flush
    if "EVICTING" in os.environ:
        local_copy.FLUSH_EVERY, os.environ["REJOINDER_MEMORY"] = 2, "64KB"
    claims.Succession.is_clear = _is_clear
    checkpoint.Producer, checkpoint.Transactions.commit = RiggedProducer, _commit
    if trap := os.environ.get("TRAP"):
        TRAP.write_text(trap)
    main()
