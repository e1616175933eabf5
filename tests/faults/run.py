"""A seeded fault run: python -m tests.faults.run

The seed settles the events and the choice of faults; where each one lands is up to the machine. Exit 1 unless the
committed responses are exactly those of `rejoinder run`. The logs of a run that fails are kept.
"""

import argparse
import math
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from rejoinder.cluster.local_kafka.java import OLDEST_JAVA, find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports
from tests.faults import disk_kinds, kinds
from tests.faults.trial import Trial, shortest_session

WEIGHTS = kinds.WEIGHTS | disk_kinds.WEIGHTS


@contextmanager
def own_cluster(folder, nodes=1, **overrides):
    """Brokers that may be killed, so never those of REJOINDER_TEST_BROKERS."""
    java = find_java()
    assert java, f"faults of brokers need Java {OLDEST_JAVA} or later"
    settings = {name.replace("_", "."): value for name, value in overrides.items()}
    with java_cluster(java, folder, free_ports(nodes), settings) as cluster:
        yield cluster


def drive(trial, faults, minutes, say):
    trial.start()
    trial.start()
    began = time.monotonic()
    try:
        trial.recover()
        while trial.faults.total() < faults and time.monotonic() - began < 60 * minutes:
            if name := trial.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))[0](trial):
                trial.faults[name] += 1
                say(f"{time.monotonic() - began:5.0f} s  {trial.faults.total():3}  {name}")
            if trial.rng.random() < 0.5:  # else the next fault comes during the recovery from this one
                trial.recover()
            else:
                time.sleep(trial.rng.uniform(0, 2))
    except AssertionError as error:
        verdict = trial.verdict(timeout=20)
        verdict.problems.insert(0, str(error))
        return verdict
    return trial.verdict()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--minutes", type=float, default=math.inf, help="end then, even with fewer faults")
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--nodes", type=int, choices=[1, 3], default=1)
    parser.add_argument("--sabotage", choices=["fencing", "transaction"], default="")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="rejoinder-faults-"))
    print(f"logs are in {folder}", flush=True)
    with own_cluster(folder, options.nodes) as cluster:
        sizes = shortest_session(cluster.address), options.partitions
        env = {"SABOTAGE": options.sabotage, "EVICTING": "1"}
        with Trial(cluster.address, folder, options.seed, cluster, *sizes, **env) as trial:
            verdict = drive(trial, options.faults, options.minutes, lambda line: print(line, flush=True))
    for name, count in sorted(verdict.faults.items()):
        print(f"{count:4}  {name}")
    print(
        f"seed {options.seed}: {verdict.faults.total()} faults, {verdict.events} events, "
        f"{verdict.responses} responses; {verdict.missing} missing, {verdict.repeated} repeated, {verdict.wrong} wrong",
        *verdict.problems,
        sep="\n",
    )
    if verdict.holds:
        shutil.rmtree(folder)
    return 0 if verdict.holds else 1


if __name__ == "__main__":
    sys.exit(main())
