"""Runs the comparisons and prints two Markdown tables. Exits with 1 for a missed target, and 2 for a wrong response."""

import argparse
import signal
import sys
import time

from benchmarks.comparisons import COMPARISONS, GROUPS
from benchmarks.inputs import Cluster
from benchmarks.measuring import Bench, Figure
from benchmarks.report import cost_table, figure_table, medians
from benchmarks.runs import WrongResponses
from rejoinder.cluster.local_kafka.choice import local_kafka


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = [*COMPARISONS, *GROUPS]
    parser.add_argument("comparisons", nargs="*", help=f"any of {', '.join(choices)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events")
    parser.add_argument("--rounds", type=int, default=1, help="repeats them all, and judges the medians")
    parser.add_argument("--no-peers", action="store_true", help="measure Rejoinder alone")
    parser.add_argument("--prepare", action="store_true", help="build the peers and make the inputs; measure nothing")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.comparisons if name not in choices]:
        parser.error(f"there is no comparison `{unknown[0]}`; choose from {', '.join(choices)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    chosen = {name for given in arguments.comparisons or COMPARISONS for name in GROUPS.get(given, [given])}
    comparisons = [comparison for name, comparison in COMPARISONS.items() if name in chosen]
    figures: list[Figure] = []
    wrong = False
    with local_kafka() as brokers:
        bench = Bench(Cluster(brokers), arguments.scale, not arguments.no_peers)
        for comparison in comparisons:
            bench.prepare(comparison)
        if arguments.prepare:
            return 0
        for number in range(1, arguments.rounds + 1):
            began = time.monotonic()
            bench.begin_round()
            for comparison in comparisons:
                try:
                    found = list(bench.compare(comparison))
                except WrongResponses as error:
                    print(f"error: {error}", file=sys.stderr)
                    wrong = True
                    continue
                print(*(f"{figure.what}: {figure.value:.2f}" for figure in found), sep="\n", file=sys.stderr)
                figures += found
            print(f"round {number} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(*cost_table(bench.costs), "", *figure_table(figures), sep="\n")
    return 2 if wrong else 0 if all(figure.met for figure in medians(figures)) else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))  # so that engines are stopped and topics deleted
    sys.exit(main())
