"""Two Markdown tables, in which each number is the median of its measurements."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from benchmarks.measuring import Cost, Figure


def medians(figures: Sequence[Figure]) -> dict[Figure, list[float]]:
    """Each figure once, at the median of its rounds, with the values of them all."""
    rounds: dict[Figure, list[float]] = {}
    for figure in figures:
        rounds.setdefault(figure._replace(value=0), []).append(figure.value)
    return {figure._replace(value=median(values)): values for figure, values in rounds.items()}


def cost_table(costs: Mapping[tuple[str, str], Sequence[Cost]]) -> Iterator[str]:
    yield "| workload | engine | CPU µs for each event | events a second | memory, MB |\n|---|---|--:|--:|--:|"
    for (workload, engine), measured in costs.items():
        cost = Cost(*map(median, zip(*measured, strict=True)))
        cpu = _with_range([each.cpu for each in measured], 1)
        yield f"| `{workload}` | {engine} | {cpu} | {round(cost.rate, -3):,.0f} | {cost.memory:,.0f} |"


def figure_table(figures: Sequence[Figure]) -> Iterator[str]:
    yield "| figure | measured | target | |\n|---|--:|---|---|"
    for figure, values in medians(figures).items():
        bounds = (("at most", figure.most), ("at least", figure.least))
        target = "".join(f"{words} {bound:.3g}" for words, bound in bounds if bound is not None)
        measured = _with_range(values, 2 if figure.value < 10 else 0)
        yield f"| {figure.what} | {measured} | {target} | {target and ('met' if figure.met else '**missed**')} |"


def _with_range(values: Sequence[float], digits: int) -> str:
    spread = f" ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{median(values):.{digits}f}{spread}"
