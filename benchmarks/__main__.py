"""Runs the comparisons and prints two Markdown tables. Exits with 1 for a missed target, and 2 for a wrong response."""

import argparse
import signal
import sys

from benchmarks.comparisons import COMPARISONS, Bench, Figure
from benchmarks.inputs import Cluster
from benchmarks.report import cost_table, figure_table, medians
from benchmarks.runs import WrongResponses
from rejoinder.cluster.local_kafka.choice import local_kafka


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("comparisons", nargs="*", help=f"any of {', '.join(COMPARISONS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events")
    parser.add_argument("--rounds", type=int, default=1, help="repeats them all, and judges the medians")
    parser.add_argument("--no-peers", action="store_true", help="measure Rejoinder alone")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.comparisons if name not in COMPARISONS]:
        parser.error(f"there is no comparison `{unknown[0]}`; choose from {', '.join(COMPARISONS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    figures: list[Figure] = []
    wrong = False
    with local_kafka() as brokers:
        bench = Bench(Cluster(brokers), arguments.scale, not arguments.no_peers)
        for name in list(arguments.comparisons or COMPARISONS) * arguments.rounds:
            try:
                figures += COMPARISONS[name](bench)
            except WrongResponses as error:
                print(f"error: {error}", file=sys.stderr)
                wrong = True
    print(*cost_table(bench.costs), "", *figure_table(figures), sep="\n")
    return 2 if wrong else 0 if all(figure.met for figure in medians(figures)) else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))  # so that engines are stopped and topics deleted
    sys.exit(main())
