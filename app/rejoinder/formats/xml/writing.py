"""Writes events as XML that `records.py` reads back."""

import re
from typing import Any

from lxml import etree

from rejoinder.formats.format import ValuesByPath
from rejoinder.formats.xml.records import NAME
from rejoinder.model import times, values
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, Event, EventType, Type
from rejoinder.model.values import BadValue

_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_STEP = re.compile(rf"""({NAME.pattern})(?:\[@({NAME.pattern})=(?:'([^']*)'|"([^"]*)")\])?""")


def write_event(kind: EventType, event: Event) -> bytes:
    try:
        root = etree.Element(kind.name, time=times.format_time(event[TIME]), id=event[ID])
    except ValueError:
        raise BadValue("XML cannot hold this event's id") from None
    for attribute, value in zip(kind.attributes.values(), event[FIRST_ATTRIBUTE:], strict=True):
        try:
            if value is not None or attribute.default is not None:
                _fill(etree.SubElement(root, attribute.name), attribute.type, value)
        except ValueError:
            raise BadValue("XML cannot hold its name, or a control character in it", attribute.name) from None
    return bytes(etree.tostring(root, encoding="utf-8"))


def write_paths(tag: str, parts: ValuesByPath) -> bytes:
    """An element with each value where its XPath finds it. Raises ValueError for a path that is more than steps."""
    root = etree.Element(tag)
    for path, (kind, value) in parts.items():
        steps = path.removeprefix("./").removesuffix("/text()").split("/")
        if not steps[0] and steps[2:]:
            root.tag = steps[1]
            steps = steps[2:]
        if value is None:
            continue
        element = root
        for step in steps[:-1] if steps[-1].startswith("@") else steps:
            element = _child(element, step)
        if steps[-1].startswith("@"):
            element.set(steps[-1][1:], values.write_key(kind, value))
        else:
            _fill(element, kind, value)
    return bytes(etree.tostring(root, encoding="utf-8"))


def _child(parent: Any, step: str) -> Any:
    found = _STEP.fullmatch(step)
    if not found:
        raise ValueError(step)
    marks = {found[2]: found[3] or found[4] or ""} if found[2] else {}
    same = (child for child in parent if child.tag == found[1] and marks.items() <= dict(child.attrib).items())
    child = next(same, None)
    return etree.SubElement(parent, found[1], marks) if child is None else child


def _fill(element: Any, kind: Type, value: Any) -> None:
    if value is None:
        element.set(_NIL, "true")
    elif kind.record:
        for name, attribute in kind.record.attributes.items():
            _fill(etree.SubElement(element, name), attribute.type, value[name])
    elif kind.kind == "list":
        own = kind.item.record.attributes if kind.item.record else ()
        for item in value:
            _fill(etree.SubElement(element, "list-item" if "item" in own else "item"), kind.item, item)
    elif kind.kind == "map":
        for key, item in value.items():
            _fill(etree.SubElement(element, "entry", key=values.write_key(kind.members[0], key)), kind.item, item)
    elif kind.kind == "union":
        element.set("branch", values.branch_name(kind.members[value[0]]))
        _fill(element, kind.members[value[0]], value[1])
    else:
        element.text = text = values.write_key(kind, value)
        if "\n" in text and text != text.strip():
            element.set(_SPACE, "preserve")
