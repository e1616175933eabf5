"""Places in the application's files, and what is wrong there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches


@dataclass(frozen=True)
class Place:
    """A stretch of one line. Lines and columns count from 1; line 0 stands for the whole file."""

    file: str
    line: int = 0
    column: int = 1
    width: int = 1
    source: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


NOWHERE = Place("")


@dataclass(frozen=True)
class Problem:
    message: str
    place: Place
    hint: str = ""
    also: Place | None = None
    severity: str = "error"

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}", *_excerpt(self.place, self.hint)]
        if self.also:
            lines += _excerpt(self.also, "also here")
        return "\n".join(lines)


def _excerpt(place: Place, hint: str) -> list[str]:
    lines = [f"  --> {place}"] if place.file else []
    if not place.source:
        return [*lines, f"   = {hint}"] if hint else lines
    start = max(0, place.column - 100)
    source = place.source[start : start + 240].replace("\t", " ")
    column = place.column - start
    carets = "^" * max(1, min(place.width, len(source) - column + 1))
    return [*lines, f"   | {source}", f"   | {' ' * (column - 1)}{carets} {hint}".rstrip()]


class Mistake(Exception):
    """Gives up on one part of the application; `Problems.part` notes it and checking goes on."""

    def __init__(self, message: str, place: Place, hint: str = "") -> None:
        super().__init__(message)
        self.problem = Problem(message, place, hint)


class AlreadyReported(Exception):
    """Gives up on a part that depends on a broken one, without a second error."""


class InvalidApplication(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n\n".join(map(str, problems)))
        self.problems = problems


class Problems:
    """Collects the errors and warnings of one pass."""

    def __init__(self) -> None:
        self._found: dict[tuple[Place, str], Problem] = {}
        self.failures = 0  # counts repeats too, so that a caller can tell whether its own part failed
        self._concealed: dict[tuple[str, int], list[Place]] = {}  # by file and line

    def conceal(self, place: Place) -> None:
        """No excerpt shows this stretch, nor a comment after it."""
        self._concealed.setdefault((place.file, place.line), []).append(place)

    def _as_shown(self, place: Place) -> Place:
        source = place.source
        if not source or not (secrets := self._concealed.get((place.file, place.line))):
            return place
        for secret in secrets:
            source = source[: secret.column - 1] + "*" * secret.width + source[secret.column - 1 + secret.width :]
        comment = source.find(" #", place.column)
        return replace(place, source=source if comment < 0 else source[:comment])

    def add(self, problem: Problem) -> None:
        self._found.setdefault((problem.place, problem.message), problem)
        if problem.severity == "error":
            self.failures += 1

    def error(self, message: str, place: Place, hint: str = "", also: Place | None = None) -> None:
        self.add(Problem(message, place, hint, also))

    def warn(self, message: str, place: Place, hint: str = "") -> None:
        self.add(Problem(message, place, hint, severity="warning"))

    @contextmanager
    def part(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            self.add(mistake.problem)
        except AlreadyReported:
            self.failures += 1

    def in_order(self) -> list[Problem]:
        found = sorted(self._found.values(), key=lambda p: (p.place.file, p.place.line, p.place.column))
        return [replace(p, place=self._as_shown(p.place), also=p.also and self._as_shown(p.also)) for p in found]

    def raise_errors(self) -> None:
        if self.failures:
            raise InvalidApplication(self.in_order())


def nearest(name: str, valid: Iterable[str]) -> str:
    """A hint that names the closest valid name, or lists the choices."""
    by_folded = {choice.casefold(): choice for choice in sorted(valid)}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean `{by_folded[close[0]]}`?"
    shown = [f"`{choice}`" for choice in by_folded.values()]
    if not shown:
        return ""
    return "expected " + ("one of " if len(shown) > 1 else "") + ", ".join(shown[:12]) + (", …" if shown[12:] else "")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
