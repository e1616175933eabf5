"""Runs the comparisons and prints two Markdown tables. Exits with 1 for a missed target, and 2 for a wrong response."""

import argparse
import signal
import sys

from benchmarks.comparisons import COMPARISONS, Bench, Figure
from benchmarks.inputs import Cluster
from benchmarks.runs import WrongResponses
from rejoinder_agents.local_kafka.choice import local_kafka


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("comparisons", nargs="*", help=f"any of {', '.join(COMPARISONS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events")
    parser.add_argument("--no-peers", action="store_true", help="measure Rejoinder alone")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.comparisons if name not in COMPARISONS]:
        parser.error(f"there is no comparison `{unknown[0]}`; choose from {', '.join(COMPARISONS)}")
    figures: list[Figure] = []
    wrong = False
    with local_kafka() as brokers:
        bench = Bench(Cluster(brokers), arguments.scale, not arguments.no_peers)
        for name in arguments.comparisons or COMPARISONS:
            try:
                figures += COMPARISONS[name](bench)
            except WrongResponses as error:
                print(f"error: {error}", file=sys.stderr)
                wrong = True
    _report(bench, figures)
    return 2 if wrong else 0 if all(figure.met for figure in figures) else 1


def _report(bench: Bench, figures: list[Figure]) -> None:
    print("| workload | engine | CPU µs for each event | events a second | memory, MB |\n|---|---|--:|--:|--:|")
    for (workload, engine), costs in bench.costs.items():
        for cost in costs:
            print(f"| `{workload}` | {engine} | {cost.cpu:.1f} | {round(cost.rate, -3):,.0f} | {cost.memory:,.0f} |")
    print("\n| figure | measured | target | |\n|---|--:|---|---|")
    for figure in figures:
        bounds = (("at most", figure.most), ("at least", figure.least))
        target = "".join(f"{words} {bound:.3g}" for words, bound in bounds if bound is not None)
        value = f"{figure.value:.{2 if figure.value < 10 else 0}f}"
        print(f"| {figure.what} | {value} | {target} | {target and ('met' if figure.met else '**missed**')} |")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))  # so that engines are stopped and topics deleted
    sys.exit(main())
