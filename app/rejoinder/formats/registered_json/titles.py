"""What a writer's JSON Schema calls a record."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from rejoinder.formats.limits import MOST_DEPTH, check_nesting
from rejoinder.formats.registry import Entry
from rejoinder.model.values import BadValue


class _Branch(NamedTuple):
    titles: list[str]
    properties: frozenset[str]
    fits: Callable[[Any], bool]


class Titles:
    """Several types under one subject are a `oneOf` or an `anyOf`, whose branches have titles of their own."""

    def __init__(self, entry: Entry) -> None:
        """Raises BadValue. Only the registry's references are followed; nothing is fetched from an address."""
        from jsonschema import Draft7Validator
        from jsonschema.validators import validator_for
        from referencing import Registry
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT7, specification_with

        def resource(contents: Any) -> Any:
            return specification_with(contents.get("$schema", ""), default=DRAFT7).create_resource(contents)

        try:
            written = json.loads(entry.text)
            others = [(name, resource(json.loads(other.text))) for name, other in entry.referred_to().items()]
            known: Any = Registry().with_resources(others).crawl()
            validator = validator_for(written, default=Draft7Validator)(written, registry=known)
            resolver = known.resolver_with_root(resource(written))
            self._own = _followed(written, resolver)[0]
            self._branches = [
                _Branch(*_followed(branch, resolver), validator.evolve(schema=branch).is_valid)
                for branch in written.get("oneOf") or written.get("anyOf") or ()
            ]
        except Unresolvable as error:
            raise BadValue(f"the writer's schema refers to `{error.ref}`, which the registry does not give") from None
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise BadValue("the writer's schema is not a JSON Schema of objects") from None
        if not any(branch.titles for branch in self._branches):
            self._branches = []

    def of(self, parse: Callable[[], Any]) -> list[str]:
        """The record's titles, the most exact first. `parse` gives the record, and is called only for a union."""
        if not self._branches:
            return self._own
        value = parse()
        check_nesting(value)
        try:
            plain = json.loads(json.dumps(value, default=float))  # the validator does not take decimals
            fitting = [branch for branch in self._branches if branch.fits(plain)]
        except Exception as error:  # a wrong keyword in the schema fails in its own way
            raise BadValue(f"the writer's schema cannot be applied: {error!s:.200}") from None
        if not fitting:
            raise BadValue("the record fits no branch of its schema")
        names = set(value) if isinstance(value, dict) else set()
        return [*min(fitting, key=lambda branch: len(names - branch.properties)).titles, *self._own]


def _followed(schema: Any, resolver: Any) -> tuple[list[str], frozenset[str]]:
    """The titles and the properties of a schema, and of what its `$ref` leads to."""
    titles: list[str] = []
    properties: frozenset[str] = frozenset()
    for _ in range(MOST_DEPTH):
        if not isinstance(schema, dict):
            break
        if isinstance(title := schema.get("title"), str):
            titles.append(title)
        properties |= frozenset(schema.get("properties", ()))
        if "$ref" not in schema:
            break
        resolved = resolver.lookup(schema["$ref"])
        schema, resolver = resolved.contents, resolved.resolver
    return titles, properties
