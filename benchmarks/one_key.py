"""What ten times the events on one key cost: `python -m benchmarks.one_key`. Exits with 1 above 15 times the CPU."""

import gc
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rejoinder.compiler.build import Compiled, compile_folder
from rejoinder.local.driver import Driver
from rejoinder.model.times import MILLISECOND, SECOND

START = 1_767_225_600 * SECOND
MOST_RATIO = 15
ROUNDS = 3
TYPES = """
events:
  A: {fields: {k: long, j: long}}
  B: {fields: {k: long, j: long}}
  C: {fields: {k: long, j: long}}
  Out: {fields: {}}
correlations:
  Key: {match: {A: k, B: k, C: k}, expire: 2d}
  Bridged: {bands: [{match: {A: k, B: k}}, {match: {A: j, B: j}}], expire: 2d}
"""


class Case(NamedTuple):
    """No case gives a response."""

    events: Callable[[int], list[tuple[str, int, int]]]  # so many, as (type, k, j)
    count: int
    rule: str = ""
    files: tuple[tuple[str, str], ...] = ()


def join(operands: str, when: str, correlation: str = "Key") -> str:
    events = ", ".join(f"{name.lower()}: {name}" for name in operands)
    nodes = f"found: {{events: {{{events}}}, within: 1d, when: {when}}}, out: {{signal: {{}}, after: found}}"
    return f"pattern: {{correlation: {correlation}, nodes: {{{nodes}}}}}"


def in_turn(types: str) -> Callable[[int], list[tuple[str, int, int]]]:
    return lambda count: [(types[n % len(types)], 0, -n) for n in range(count)]


def giant_to_older(count: int) -> list[tuple[str, int, int]]:
    """Small sessions, then a giant; then the giant is bridged to each of them, from the newest to the oldest."""
    third = range(1, count // 3 + 1)
    return [("A", n, n) for n in third] + [("A", 0, -n) for n in third] + [("B", 0, n) for n in reversed(third)]


def small_to_giant(count: int) -> list[tuple[str, int, int]]:
    return [event for n in range(1, count // 3 + 1) for event in (("A", n, n), ("A", 0, -n), ("B", 0, n))]


COMPOSITE = "composite Rise(k) continuous { A(long k, long i) SEQ B(long k, long j) where i < j within 1 day; }"
PATTERN = """CREATE STREAM Rise AS SELECT * FROM A MATCH_RECOGNIZE (
  PARTITION BY k MEASURES P.j AS j PATTERN (P Q+ R) WITHIN 1 DAY DEFINE R AS j > P.j)"""
CASES = {
    "a join on `a.j == b.j`": Case(in_turn("AB"), 5_000, join("AB", "a.j == b.j")),
    "the same with three operands": Case(in_turn("ABC"), 5_000, join("ABC", "a.j == b.j and b.j == c.j")),
    "a giant session is bridged to older small ones": Case(
        giant_to_older, 5_000, "event: B, correlation: Bridged, when: count(A) < 0"
    ),
    "small sessions are bridged to a giant with `count(A within 1d)`": Case(
        small_to_giant, 5_000, "event: B, correlation: Bridged, when: count(A within 1d) < 0"
    ),
    "`len(collect(A.j))`": Case(in_turn("A"), 5_000, "event: A, correlation: Key, when: len(collect(A.j)) < 0"),
    "CEDL's `continuous` with `i < j`": Case(in_turn("AB"), 5_000, files=(("cedl", COMPOSITE),)),
    "`PATTERN (P Q+ R)` with `R AS j > P.j`": Case(in_turn("A"), 900, files=(("sql", PATTERN),)),  # below its cap
}


def compile_case(case: Case) -> Compiled:
    rules = f"rules:\n  rule: {{{case.rule}, then: [{{emit: Out}}]}}" if case.rule else ""
    with tempfile.TemporaryDirectory() as folder:
        for suffix, text in (("yaml", TYPES + rules), *case.files):
            Path(folder, f"app.{suffix}").write_text(text)
        return compile_folder(Path(folder))


def prepared(compiled: Compiled, case: Case, count: int) -> Callable[[], None]:
    events = [(kind, START + n * MILLISECOND, str(n), k, j) for n, (kind, k, j) in enumerate(case.events(count))]
    driver = Driver(compiled.program, [compiled.envelopes])

    def run() -> None:
        refused = driver.feed(0, range(len(events)), events, START + 10**6 * SECOND)
        if refused or list(driver.close(START + count * MILLISECOND)) or driver.counts["matches_capped"]:
            raise SystemExit("error: an event was refused, a response was made, or a cap was reached")

    return run


def seconds(compiled: Compiled, case: Case, count: int) -> float:
    run = prepared(compiled, case, count)
    gc.collect()
    began = time.process_time()
    run()
    return time.process_time() - began


def main() -> int:
    gc.set_threshold(500_000, 50, 100)  # as `rejoinder run` has it
    missed = False
    print("| on one key | N events | CPU ms | at 10 N | ratio |\n|---|--:|--:|--:|--:|")
    for name, case in CASES.items():
        compiled = compile_case(case)
        rounds = [[seconds(compiled, case, n) for n in (case.count, 10 * case.count)] for _ in range(ROUNDS)]
        few, many = map(min, zip(*rounds, strict=True))
        print(f"| {name} | {case.count:,} | {few * 1000:,.0f} | {many * 1000:,.0f} | {many / few:.1f} |", flush=True)
        missed = missed or many > MOST_RATIO * few
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
