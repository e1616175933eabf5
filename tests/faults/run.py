"""A seeded fault run: python -m tests.faults.run

The seed settles the events and the choice of faults; where each one lands is up to the machine. Exit 1 unless the
committed responses are exactly those of `rejoinder run`. The logs of a run that fails are kept.

Each warm deploy replays all events so far. So a long run goes in legs, each with a new cluster, the next seed and a
verdict of its own.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from rejoinder.cluster.local_kafka.java import OLDEST_JAVA, find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports
from tests.faults import disk_kinds, kinds
from tests.faults.trial import Trial, shortest_session

WEIGHTS = kinds.WEIGHTS | disk_kinds.WEIGHTS
LEG = 100  # faults


@contextmanager
def own_cluster(folder, nodes=1, **overrides):
    """Brokers that may be killed, so never those of REJOINDER_TEST_BROKERS."""
    java = find_java()
    assert java, f"faults of brokers need Java {OLDEST_JAVA} or later"
    settings = {name.replace("_", "."): value for name, value in overrides.items()}
    with java_cluster(java, folder, free_ports(nodes), settings) as cluster:
        yield cluster


def drive(trial, faults):
    trial.start()
    trial.start()
    began = time.monotonic()
    try:
        trial.recover()
        while trial.faults.total() < faults:
            if name := trial.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))[0](trial):
                trial.faults[name] += 1
                print(f"{time.monotonic() - began:5.0f} s  {trial.faults.total():3}  {name}", flush=True)
            if trial.rng.random() < 0.5:  # else the next fault comes during the recovery from this one
                trial.recover()
            else:
                time.sleep(trial.rng.uniform(0, 2))
    except AssertionError as error:
        verdict = trial.verdict(timeout=20)
        verdict.problems.insert(0, str(error))
        return verdict
    return trial.verdict()


def run_leg(options, seed, faults):
    folder = Path(tempfile.mkdtemp(prefix="rejoinder-faults-"))
    print(f"logs are in {folder}", flush=True)
    with own_cluster(folder, options.nodes) as cluster:
        sizes = shortest_session(cluster.address), options.partitions
        env = {"SABOTAGE": options.sabotage, "EVICTING": "1"}
        with Trial(cluster.address, folder, seed, cluster, *sizes, **env) as trial:
            verdict = drive(trial, faults)
    print(f"seed {seed}: {summary([verdict])}", *verdict.problems, sep="\n", flush=True)
    if verdict.holds:
        shutil.rmtree(folder)
    return verdict


def summary(verdicts):
    names = "events", "responses", "missing", "repeated", "wrong"
    counts = [f"{sum(getattr(verdict, name) for verdict in verdicts):,} {name}" for name in names]
    return ", ".join([f"{sum(verdict.faults.total() for verdict in verdicts):,} faults", *counts])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--nodes", type=int, choices=[1, 3], default=1)
    parser.add_argument("--sabotage", choices=["fencing", "transaction"], default="")
    options, verdicts = parser.parse_args(), []
    for seed, done in enumerate(range(0, options.faults, LEG), options.seed):
        verdicts.append(run_leg(options, seed, min(LEG, options.faults - done)))
    for name, count in sorted(sum((verdict.faults for verdict in verdicts), Counter()).items()):
        print(f"{count:4}  {name}")
    print(f"in all: {summary(verdicts)}")
    return 0 if all(verdict.holds for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
