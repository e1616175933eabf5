"""Reads YAML nodes into pydantic models, and turns pydantic's complaints into errors with places."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)
from pydantic_core import ErrorDetails

from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.problems import NOWHERE, AlreadyReported, Place, Problems, nearest
from rejoinder.model.times import parse_duration


def _text(node: Any) -> Scalar:
    if not isinstance(node, Scalar):
        raise ValueError(f"expected one value here, not {'a list' if isinstance(node, list) else 'a mapping'}")
    if not node and not node.quoted:
        raise ValueError("a value is missing here")
    return node


def _texts(node: Any) -> list[Scalar]:
    return [_text(item) for item in (node if isinstance(node, Items) else [node])]


def _flag(node: Any) -> bool:
    if not isinstance(flag := _text(node).value, bool):
        raise ValueError(f"expected `true` or `false`, not `{node}`")
    return flag


def _count(node: Any) -> int:
    count = _text(node).value
    if type(count) is not int or not 0 < count < 2**63:
        raise ValueError(f"expected a whole number from 1 up, not `{node}`")
    return count


def _duration(node: Any) -> int:
    return 0 if _text(node) == "0" else parse_duration(node)


if TYPE_CHECKING:
    Text: TypeAlias = Scalar
    Texts: TypeAlias = list[Scalar]
    Value: TypeAlias = Node
else:
    Text = Annotated[Any, PlainValidator(_text)]
    Texts = Annotated[Any, PlainValidator(_texts)]  # a list, or one value alone
    Value = Any
Flag = Annotated[bool, PlainValidator(_flag)]
Count = Annotated[int, PlainValidator(_count)]
Duration = Annotated[int, PlainValidator(_duration)]
Choice = BeforeValidator(lambda node: _text(node).text)


class Declaration(BaseModel):
    """A mapping of the application's YAML. An unknown key is reported and left out, so that the rest is checked."""

    model_config = ConfigDict(defer_build=True)
    shorthand: ClassVar[str] = ""  # the key that a lone value stands for
    _place: Place = PrivateAttr(NOWHERE)
    _keys: dict[str, Place] = PrivateAttr(default_factory=dict)

    @property
    def place(self) -> Place:
        return self._place

    @property
    def given(self) -> dict[str, Place]:
        """The keys that were written."""
        return self._keys

    @classmethod
    def keys(cls) -> list[str]:
        """Those that may be written."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def arrange(cls, entries: Entries) -> dict[Any, Any]:
        return entries

    @model_validator(mode="wrap")
    @classmethod
    def _from_node(cls, node: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Self:
        declaration: Self
        if isinstance(node, Scalar) and cls.shorthand:
            declaration = validate({cls.shorthand: node})
        elif isinstance(node, Entries):
            assert isinstance(info.context, Problems)
            known = cls.keys()
            entries = cls.arrange(node)
            for key in entries:
                if key not in known:
                    info.context.error(f"unknown key `{key}`", key.place, nearest(key, known))
            declaration = validate({str(key): value for key, value in entries.items() if key in known})
            declaration._keys = {key.text: key.place for key in node if key in known}
        else:
            raise ValueError("expected a mapping of keys to values here")
        declaration._place = node.place
        return declaration


D = TypeVar("D", bound=Declaration)


def read_declaration(model: type[D], node: Node, problems: Problems) -> D:
    """Raises AlreadyReported if the node does not fit."""
    try:
        return model.model_validate(node, context=problems)
    except ValidationError as error:
        for details in error.errors(include_url=False):
            problems.error(_explain(details), _locate(node, details["loc"]))
        raise AlreadyReported from None


def _locate(node: Node, path: tuple[int | str, ...]) -> Place:
    for step in path:
        if isinstance(node, Items) and isinstance(step, int):
            node = node[step]
        elif isinstance(node, Entries) and step in node:
            node = node[Scalar(step)]
    return node.place


def _explain(details: ErrorDetails) -> str:
    key = next((step for step in reversed(details["loc"]) if isinstance(step, str)), "this")
    match details["type"]:
        case "missing":
            return f"`{key}` is missing here"
        case "value_error":
            return str(details["ctx"]["error"])
        case "literal_error":
            return f"`{key}` must be {details['ctx']['expected']}, not `{details['input']}`".replace("'", "`")
        case "dict_type":
            return f"`{key}` takes a mapping of keys to values"
        case "list_type":
            return f"`{key}` takes a list"
    return details["msg"]
