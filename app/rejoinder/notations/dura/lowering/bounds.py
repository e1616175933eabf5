"""What a query's gaps imply: how long after one time point another can come."""

from collections.abc import Iterable, Mapping
from math import inf

from rejoinder.notations.dura.lowering.gaps import Gap, Point


class Bounds:
    """`spans` has each event's label, and how long such an event can last from its begin to its end."""

    def __init__(self, gaps: Iterable[Gap], spans: Mapping[str, float]) -> None:
        edges: list[tuple[Point, Point, float]] = [(gap.right, gap.left, gap.most) for gap in gaps]
        for label, span in spans.items():
            begin, end = Point("begin", label), Point("end", label)
            edges += [(begin, end, span), (end, begin, 0)]
        self.points = list(dict.fromkeys(point for edge in edges for point in edge[:2]))
        self._most = most = {
            first: {then: 0 if first == then else inf for then in self.points} for first in self.points
        }
        for first, then, length in edges:
            most[first][then] = min(most[first][then], length)
        for middle in self.points:  # shortest paths, after Floyd and Warshall
            for row in most.values():
                for then, rest in most[middle].items():
                    row[then] = min(row[then], row[middle] + rest)

    def most(self, first: Point, then: Point) -> float:
        """The greatest value of `then - first`; infinite if nothing bounds it."""
        return self._most.get(first, {}).get(then, inf)

    @property
    def contradictory(self) -> bool:
        return any(self._most[point][point] < 0 for point in self.points)
