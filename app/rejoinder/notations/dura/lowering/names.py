"""How Dura's names map to those of event types and attributes."""

from collections.abc import Collection

from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, nearest

SUFFIXES = {"request": "Requested", "initiated": "Initiated", "succeeded": "Succeeded", "failed": "Failed"}
FEEDBACK = "Feedback"


def pascal_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("-"))


def type_name(written: Scalar) -> Scalar:
    """`smoke-cleared` is `SmokeCleared`, and `open-dampers$request` is `OpenDampersRequested`."""
    name, dollar, suffix = written.partition("$")
    if dollar and suffix not in SUFFIXES:
        hint = nearest("$" + suffix, ("$" + known for known in SUFFIXES))
        raise Mistake(f"an action has no event `${suffix}`", written.place, hint)
    return Scalar.at(pascal_case(name) + SUFFIXES.get(suffix, ""), written.place)


def new_attribute(written: Scalar) -> str:
    """The attribute that a name declares: `Area` is `area`, `max-speed` is `maxSpeed`, and `URL` is `url`."""
    name = pascal_case(written)
    return name.lower() if name.isupper() else name[0].lower() + name[1:]


def check_declarable(written: Scalar) -> None:
    """Avro's names are ASCII."""
    if not written.isascii() or "$" in written:
        raise Mistake(f"`{written}` cannot be declared", written.place, "use ASCII letters, digits, `_` and `-`")


def _folded(name: str) -> str:
    return name.replace("-", "").replace("_", "").casefold()


def attribute_for(written: Scalar, attributes: Collection[str]) -> str | None:
    """`OrderId` and `order-id` find `orderId` or `order_id`."""
    exact = (name for name in (written.text, new_attribute(written)) if name in attributes)
    return next(exact, None) or next((name for name in attributes if _folded(name) == _folded(written)), None)


def find_attribute(written: Scalar, attributes: Collection[str], owner: str, noun: str = "attribute") -> str:
    if name := attribute_for(written, attributes):
        return name
    shown = new_attribute(written) if written[0].isupper() else written
    raise Mistake(f"{owner} has no {noun} `{shown}`", written.place, nearest(shown, attributes))
