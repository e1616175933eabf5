"""The properties that a JSON Schema declares, as a sample."""

from collections.abc import Mapping
from typing import Any

from rejoinder.formats.samples import Declared

_TYPES = {"integer": "long", "number": "double", "boolean": "boolean", "string": "string"}
_FORMATS = {"date-time": "timestamp", "date": "date"}
_MOST_DEPTH = 8  # a schema can refer to itself
_MOST_PARTS = 10_000


class Properties:
    """`others` are the schemas that it refers to, by the names that it uses."""

    def __init__(self, root: Any, others: Mapping[str, Any]) -> None:
        self._root, self._others, self._parts = root, others, 0

    def by_title(self) -> dict[str, dict[str, object]]:
        """One entry, or one for each titled branch of a `oneOf` or an `anyOf`."""
        root, within = self._followed(self._root, self._root)
        branches = [self._followed(branch, within) for branch in root.get("oneOf") or root.get("anyOf") or ()]
        titled = [(branch, document) for branch, document in branches if branch.get("title")] or [(root, within)]
        shapes = {
            str(schema.get("title", "")): self._declared(schema, document, False, 0) for schema, document in titled
        }
        return {title: shape for title, shape in shapes.items() if isinstance(shape, dict)}

    def _followed(self, schema: Any, document: Any) -> tuple[dict[str, Any], Any]:
        """What its `$ref` leads to, and the document that holds that."""
        for _ in range(_MOST_DEPTH):
            if not isinstance(schema, dict) or not isinstance(schema.get("$ref"), str):
                break
            name, _, pointer = schema["$ref"].partition("#")
            schema = document = self._others.get(name) if name else document
            for step in filter(None, pointer.split("/")):
                schema = schema.get(step) if isinstance(schema, dict) else None
        return schema if isinstance(schema, dict) else {}, document

    def _declared(self, written: Any, document: Any, optional: bool, depth: int) -> object:
        self._parts += 1
        schema, document = self._followed(written, document)
        if depth > _MOST_DEPTH or self._parts > _MOST_PARTS:
            return None
        if branches := schema.get("oneOf") or schema.get("anyOf"):
            others = [branch for branch in branches if branch != {"type": "null"}]
            return self._declared(others[0], document, True, depth + 1) if len(others) == 1 else None
        kinds = schema.get("type", "object" if "properties" in schema else "string" if "enum" in schema else [])
        kinds = {str(kind) for kind in kinds} if isinstance(kinds, list) else {str(kinds)}
        if len(kinds - {"null"}) != 1:
            return None
        return self._of_kind(min(kinds - {"null"}), schema, document, optional or "null" in kinds, depth)

    def _of_kind(self, kind: str, schema: dict[str, Any], document: Any, optional: bool, depth: int) -> object:
        if kind == "object":
            required, parts = schema.get("required") or (), schema.get("properties") or {}
            return {n: self._declared(p, document, optional or n not in required, depth + 1) for n, p in parts.items()}
        if kind == "array":
            item = self._declared(schema.get("items"), document, False, depth + 1)
            if isinstance(item, Declared):
                return Declared(f"list<optional<{item.type}>>" if item.optional else f"list<{item.type}>", optional)
            return [item]
        name = _FORMATS.get(str(schema.get("format"))) if kind == "string" else None
        return Declared(name or _TYPES[kind], optional) if kind in _TYPES else None
