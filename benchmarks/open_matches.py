"""What an event costs MATCH_RECOGNIZE as the open matches of one key grow: `python -m benchmarks.open_matches`.

Every row starts `A B+ C` and none is a `C`, so WITHIN sets the number of open starts. Exits with 1 if starts that can
take a row together cost more when there are many.
"""

import sys
import tempfile
import time
from pathlib import Path

from rejoinder.compiler.build import compile_folder
from rejoinder.local.driver import Driver
from rejoinder.model.times import SECOND

START = 1_767_225_600 * SECOND
MOST_RATIO = 1.5
ROUNDS = 3
# By what C tests: whether the starts stay alike, their numbers, and the events that are timed.
CONDITIONS = {
    "price < 0": (True, (10, 1_000, 9_000), 10_000),
    "price < PREV(price)": (True, (10, 1_000, 9_000), 10_000),
    "price < A.price": (True, (10, 1_000, 9_000), 10_000),
    "price < A.price % 100000": (False, (10, 100, 500), 200),
}


def microseconds(condition: str, starts: int, count: int) -> float:
    """CPU time for each event once the window is full, through the local driver."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "events.yaml").write_text("events: {Tick: {fields: {symbol: string, price: long}}}")
        Path(folder, "query.sql").write_text(
            f"""CREATE STREAM Found AS SELECT * FROM Tick MATCH_RECOGNIZE (PARTITION BY symbol
            MEASURES A.price AS price PATTERN (A B+ C) WITHIN {starts} SECONDS DEFINE C AS {condition})"""
        )
        compiled = compile_folder(Path(folder))
    driver, spent = Driver(compiled.program, [compiled.envelopes]), 0.0
    for numbers in (range(starts), range(starts, starts + count)):
        events = [("Tick", START + n * SECOND, str(n), "ACME", n) for n in numbers]
        began = time.process_time()
        refused = driver.feed(0, numbers, events, START + 10**6 * SECOND)
        outputs = list(driver.advance())
        spent = time.process_time() - began
        if refused or outputs or driver.counts["matches_capped"]:
            raise SystemExit("error: an event was refused, a match was found, or the cap was reached")
    return spent / count * 1e6


def main() -> int:
    missed = False
    print("| `C AS` | open starts | CPU µs for each event | ratio to 10 starts |\n|---|--:|--:|--:|")
    for condition, (alike, sizes, count) in CONDITIONS.items():
        rounds = [[microseconds(condition, starts, count) for starts in sizes] for _ in range(ROUNDS)]
        costs = [min(costs) for costs in zip(*rounds, strict=True)]
        for starts, cost in zip(sizes, costs, strict=True):
            print(f"| `{condition}` | {starts:,} | {cost:,.1f} | {cost / costs[0]:.2f} |", flush=True)
        missed = missed or (alike and max(costs) > MOST_RATIO * costs[0])
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
