"""A schema with which editors complete keys. It leaves values to `rejoinder check`, which knows their types."""

from typing import Any, TypeAlias, get_args, get_origin

from rejoinder.model.declarations import StepDeclaration
from rejoinder.model.reading import Declaration, Text
from rejoinder.notations.rules.nodes.kind import NodeDeclaration
from rejoinder.notations.rules.nodes.kinds import KINDS
from rejoinder.scaffold.keys.shapes import Sections, choices_of, is_declaration, keys_of

Schema: TypeAlias = dict[str, Any]
_ONE_VALUE: Schema = {"type": ["string", "number", "boolean"]}


def json_schema() -> Schema:
    definitions: dict[str, Schema] = {}
    sections = _mapping(Sections, definitions)
    del sections["additionalProperties"]  # a plug-in brings a section of its own
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A file of a Rejoinder application"}
    return head | sections | {"definitions": definitions}


def _mapping(declaration: type[Declaration], definitions: dict[str, Schema]) -> Schema:
    keys = keys_of(declaration)
    properties = {key.name: {"description": key.meaning} | _one_of(key.forms, definitions) for key in keys}
    schema = {"type": "object", "properties": properties, "required": [key.name for key in keys if key.is_required]}
    closed = {"additionalProperties": False}
    if declaration is StepDeclaration:  # the operations of an update depend on the kind of business object
        return schema | {"if": {"required": ["update"]}, "else": {"propertyNames": {"enum": [*properties]}}}
    return {"anyOf": [schema | closed, _ONE_VALUE]} if declaration.shorthand else schema | closed


def _one_of(forms: list[Any], definitions: dict[str, Schema]) -> Schema:
    schemas = [_schema(form, definitions) for form in forms]
    return schemas[0] if len(schemas) == 1 and "$ref" not in schemas[0] else {"anyOf": schemas}


def _schema(form: Any, definitions: dict[str, Schema]) -> Schema:
    if form == Text:
        return _ONE_VALUE
    if form is NodeDeclaration:
        return _one_of([*dict.fromkeys(kind.declaration for kind in KINDS)], definitions)
    if is_declaration(form):
        if form.__name__ not in definitions:
            definitions[form.__name__] = _mapping(form, definitions)
        return {"$ref": f"#/definitions/{form.__name__}"}
    if get_origin(form) is dict:
        return {"type": "object", "additionalProperties": _schema(get_args(form)[1], definitions)}
    if get_origin(form) is list:
        return {"type": "array", "items": _schema(get_args(form)[0], definitions)}
    return {"enum": [*choices]} if (choices := choices_of(form)) else {}
