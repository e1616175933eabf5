"""The application's own functions. A call becomes the function's expression, with the arguments in its inputs."""

from functools import partial

from rejoinder.expressions.calls import Call, Function
from rejoinder.expressions.checker import FUNCTION_NAMES
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.functions.any_type import once
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, const
from rejoinder.expressions.values import read_expression
from rejoinder.model.declarations import FunctionDeclaration
from rejoinder.model.document import Scalar
from rejoinder.model.event_types import parse_type, read_attribute
from rejoinder.model.problems import AlreadyReported, Mistake, Place
from rejoinder.model.types import Attribute
from rejoinder.sections.context import Context

MOST_PARTS, MOST_DEPTH, MOST_NESTED = 20_000, 100, 12
_OF_SQL = {"cast", "try_cast", "prev", "next", "classifier", "match_number", "lag", "lead", "row_number", "rank"}
_OF_SQL |= {"dense_rank", "first_value", "last_value", "array_agg", "tumble", "hop", "cumulate", "session"}


class _OwnFunction:
    """It is checked when it is first needed, since an input can have a type that a query defines."""

    def __init__(self, context: Context, name: Scalar, declared: FunctionDeclaration, under_way: list[str]) -> None:
        self._context, self._name, self._declared, self._under_way = context, name, declared, under_way
        self._inputs: list[Attribute] = []
        self._bodies: dict[tuple[bool, ...], Expr] = {}  # by which inputs can be null
        self._is_sound: bool | None = None

    def check(self) -> bool:
        if self._is_sound is None:
            self._is_sound = False
            with self._context.problems.part():
                inputs = self._declared.inputs.items()
                self._inputs = [read_attribute(name, typed, self._context.types) for name, typed in inputs]
                self._body(tuple(True for _ in inputs))
                self._is_sound = True
        return self._is_sound

    def call(self, call: Call) -> Expr:
        if self._name in self._under_way:
            circle = " calls ".join([*self._under_way[self._under_way.index(self._name) :], self._name])
            raise Mistake(f"a function cannot call itself: {circle}", call.place)
        if len(self._under_way) >= MOST_NESTED:
            raise Mistake(f"functions call each other more than {MOST_NESTED} deep here", call.place)
        if not self.check():
            raise AlreadyReported
        given = zip(call.arguments, self._inputs, strict=False)
        arguments = [convert(argument, wanted.type, call.place, wanted.name) for argument, wanted in given]
        arguments += [const(left_out.default, left_out.type) for left_out in self._inputs[len(arguments) :]]
        expr = self._body(tuple(argument.type.optional for argument in arguments))
        for at, argument in enumerate(arguments):
            expr = once(argument, f"argument {at} of {self._name}", partial(_with_input, expr, self._input(at)))
        _check_size(expr, call.place)
        return expr

    def _input(self, at: int) -> str:
        return f"input {at} of {self._name}"

    def _body(self, optional: tuple[bool, ...]) -> Expr:
        if optional not in self._bodies:
            inputs = {
                one.name: Expr("local", one.type.required().or_null(optional[at]), value=self._input(at))
                for at, one in enumerate(self._inputs)
            }
            scope = Scope(self._context, names=inputs, inputs=inputs, objects=False, hook=_refuse_clocks)
            self._under_way.append(self._name.text)
            try:
                body = read_expression(self._declared.value, scope)
            finally:
                self._under_way.pop()
            if self._declared.type:
                wanted = parse_type(self._declared.type, self._context.types)
                body = convert(body, wanted, self._declared.value.place, self._name)
            self._bodies[optional] = body
        return self._bodies[optional]


def _with_input(body: Expr, identity: object, value: Expr) -> Expr:
    return body.rewrite(lambda part: value if part.op == "local" and part.value == identity else None)


def _refuse_clocks(syntax: Syntax, scope: Scope) -> None:
    if syntax.kind == "call" and syntax.value in ("now", "time") and not syntax.parts:
        raise Mistake("a function reads only its inputs and the parameters", syntax.place, "make the time an input")


def _check_size(expr: Expr, place: Place) -> None:
    level, parts = [expr], 0
    for _ in range(MOST_DEPTH):
        level = [argument for part in level for argument in part.args]
        if (parts := parts + len(level)) > MOST_PARTS:
            break
    if level:
        raise Mistake("with the functions that it calls, this expression is too large", place)


def declare_functions(context: Context) -> None:
    section, under_way = context.application.functions, list[str]()
    for name in section.broken:
        context.functions[name.casefold()] = Function(0, MOST_PARTS, _already_reported)
    for name, declared in section.items():
        with context.problems.part():
            _check_name(name, context)
            own = _OwnFunction(context, name, declared, under_way)
            needed = [at + 1 for at, typed in enumerate(declared.inputs.values()) if typed.default is None]
            context.functions[name.casefold()] = Function(max(needed, default=0), len(declared.inputs), own.call)
            context.of(_Declared).append(own)


class _Declared(list[_OwnFunction]):
    """All of an application's."""


def check_functions(context: Context) -> None:
    """Also those that nothing calls."""
    for function in context.of(_Declared):
        function.check()


def _already_reported(call: Call) -> Expr:
    raise AlreadyReported


def _check_name(name: Scalar, context: Context) -> None:
    if not name.isidentifier():
        raise Mistake(f"`{name}` cannot be a function's name", name.place, "use letters, digits and `_`")
    if name.casefold() in (*FUNCTION_NAMES, *_OF_SQL):
        raise Mistake(f"`{name}` is a function already", name.place, "choose another name")
    if name.casefold() in context.functions:
        raise Mistake(f"`{name}` is defined twice", name.place, "SQL does not tell upper from lower case")
