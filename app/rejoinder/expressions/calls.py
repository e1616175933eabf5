"""How a function is declared, and how a call of it is checked."""

from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

from rejoinder.expressions.conversions import adapt, convert, describe
from rejoinder.expressions.tree import Expr, apply, const
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import DECIMAL, DOUBLE, LONG, STRING, Type
from rejoinder.model.zones import find_zone


@dataclass(frozen=True)
class Call:
    name: str  # as written
    arguments: list[Expr]
    place: Place
    zone: str = "UTC"  # for a function that is given none

    @property
    def first(self) -> Expr:
        return self.arguments[0]

    def number(self) -> Expr:
        """The first argument, which must be a number."""
        argument = adapt(self.first, DOUBLE, self.place)
        if not argument.type.is_number:
            raise Mistake(f"`{self.name}` needs a number, but this is {describe(argument.type)}", self.place)
        return argument

    def converted(self, *parameters: Type) -> list[Expr]:
        return [convert(argument, kind, self.place) for argument, kind in zip(self.arguments, parameters, strict=False)]

    def try_out(self, argument: Expr, attempt: Callable[[str], object]) -> bool:
        """Whether the argument is a constant, which must then pass the attempt. That raises ValueError."""
        if argument.op != "const" or argument.value is None:
            return False
        try:
            attempt(argument.value)
        except ValueError as error:
            raise Mistake(f"`{self.name}` cannot use `{argument.value}`: {error}", self.place) from None
        return True

    def zone_at(self, position: int) -> Expr:
        """The zone, which is the argument at this position if there is one."""
        if position >= len(self.arguments):
            return const(self.zone, STRING)
        zone = convert(self.arguments[position], STRING, self.place)
        self.try_out(zone, find_zone)
        return zone

    def refusal(self) -> Mistake:
        kind = self.first.type
        hint = "`seconds(…)` makes a number of it" if kind.kind in ("duration", "timestamp") else ""
        return Mistake(f"`{self.name}` does not work on {describe(kind)}", self.place, hint)


Check: TypeAlias = Callable[[Call], Expr]
Implementation = TypeVar("Implementation", bound=Callable[..., object])


class Function(NamedTuple):
    least: int  # arguments
    most: int
    check: Check

    def call(self, name: str, arguments: list[Expr], place: Place, zone: str = "UTC") -> Expr:
        count_arguments(name, arguments, self.least, self.most, place)
        return self.check(Call(name, arguments, place, zone))


class FunctionTable(dict[str, Function]):
    """Functions by name. Its decorators take all the names of one function in one text, with spaces between."""

    def generic(self, names: str, least: int = 1, most: int = 1) -> Callable[[Check], Check]:
        """For a function whose types depend on its arguments. It decorates what makes an expression of a call."""

        def declare(check: Check) -> Check:
            self.update(dict.fromkeys(names.split(), Function(least, most, check)))
            return check

        return declare

    def typed(
        self, names: str, *parameters: Type, gives: Type, spare: int = 0, last: Callable[[str], object] | None = None
    ) -> Callable[[Implementation], Implementation]:
        """For a function with fixed types. It decorates the implementation, which never gets a null.

        `spare` parameters may be left out. `last` tries out the last one when the rule is checked, if it is a constant.
        """

        def declare(implementation: Implementation) -> Implementation:
            @self.generic(names, len(parameters) - spare, len(parameters))
            def check(call: Call) -> Expr:
                arguments = call.converted(*parameters)
                if last and len(arguments) == len(parameters):
                    call.try_out(arguments[-1], last)
                return apply(implementation, gives, *arguments)

            return implementation

        return declare


def count_arguments(name: str, arguments: Sized, least: int, most: int, place: Place) -> None:
    if not least <= len(arguments) <= most:
        wanted = f"{least}" if least == most else f"{least} or {most}" if most == least + 1 else f"{least} or more"
        noun = "argument" if wanted == "1" else "arguments"
        raise Mistake(f"`{name}` takes {wanted} {noun}, not {len(arguments)}", place)


def widened(kind: Type) -> Type:
    if not kind.is_number:
        return kind.required()
    return LONG if kind.is_whole else DECIMAL if kind.kind == "decimal" else DOUBLE


def ordered(name: str, kind: Type, place: Place) -> Type:
    if not kind.is_scalar:
        raise Mistake(f"`{name}` needs values that have an order, but this is {describe(kind)}", place)
    return kind
