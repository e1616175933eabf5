"""XML records. Names match whatever their namespace, and entities and the network are never used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lxml import etree

from rejoinder.formats.fields import Field, JsonField, TextField
from rejoinder.formats.format import Reader
from rejoinder.formats.limits import MOST_DEPTH, too_deep
from rejoinder.formats.mapping import NOTHING, Record, reads_envelopes
from rejoinder.formats.text import Blank, read_text
from rejoinder.formats.xml.paths import compile_path
from rejoinder.model import values
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, Type
from rejoinder.model.values import BadValue

_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
_UNUSUAL = re.compile(rb"xml(?! version=.1.0.(?: encoding=.(?:utf|UTF)-8.)?\?>)|<!|[&\0]|\A[^<]")
NAME = re.compile(r"[^\W\d][\w.-]*")


def parse(data: bytes) -> Any:
    try:
        root = etree.fromstring(data.lstrip(), _PARSER)
    except (etree.XMLSyntaxError, ValueError) as error:
        raise too_deep() if "depth" in str(error) else BadValue(f"not XML: {_describe(error)}") from None
    # Most records hold nothing that a walk through them could find. A zero byte means UTF-16 or UTF-32.
    if data.count(b"<") > MOST_DEPTH or _UNUSUAL.search(data):
        _refuse_entities(root)
        _drop_namespaces(root, 0)
    return root


def _describe(error: Exception) -> str:
    return " ".join(str(getattr(error, "msg", error)).split())[:200]


def _refuse_entities(element: Any) -> None:
    declarations = element.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise BadValue("the XML declares entities, which are not read")


@dataclass
class XmlReader(Reader):
    source: Source

    def fill(self, record: Record, data: bytes) -> None:
        """Without `type` or `type_from`, the element is its own envelope."""
        root = parse(data)
        record.body = XmlField([root])
        record.repeats = True
        if record.envelope is NOTHING and reads_envelopes(self.source):
            label = root.tag if root.tag in self.source.types else root.get("type", root.tag)
            record.envelope = JsonField({"type": label, "time": root.get("time"), "id": root.get("id")})


def _drop_namespaces(element: Any, depth: int) -> None:
    if depth > MOST_DEPTH:
        raise too_deep()
    if not isinstance(element.tag, str):
        raise BadValue("the XML uses entities, which are not read")
    if element.tag[0] == "{":
        element.tag = element.tag.rpartition("}")[2]
    for name in [name for name in element.attrib if name[0] == "{"]:
        if (local := name.rpartition("}")[2]) not in element.attrib:
            element.set(local, element.get(name))
    for child in element:
        _drop_namespaces(child, depth + 1)


def _text(node: Any) -> str:
    """Line breaks and indentation around a value are layout."""
    if isinstance(node, str):
        return node
    text: str = "".join(node.itertext()) if len(node) else node.text or ""
    return text.strip() if "\n" in text and node.get("space") != "preserve" else text


@dataclass(slots=True)
class XmlField:
    nodes: list[Any]  # elements, or the text of attributes

    def find(self, where: str) -> Field | None:
        try:
            found = compile_path(where)(self.nodes[0])
        except etree.XPathError:
            return None  # `check` reports it for an XML source; for another, it is a column's name
        if isinstance(found, list):
            found = [node for node in found if not isinstance(node, tuple)]
            if not found and NAME.fullmatch(where) and where in self.nodes[0].attrib:
                found = [self.nodes[0].get(where)]
            return XmlField(found) if found else None
        if isinstance(found, str):
            return TextField(found)
        return JsonField(int(found) if isinstance(found, float) and found.is_integer() else found)

    def member(self, attribute: Attribute) -> Field | None:
        element = self.nodes[0]
        if not NAME.fullmatch(attribute.name):
            return None
        if children := list(element.iterchildren(attribute.name)):
            return XmlField(children)
        text = element.get(attribute.name)
        return None if text is None else XmlField([text])

    def names(self) -> Iterator[str]:
        root = self.nodes[0]
        for element in root.iter():
            path = "/".join(each.tag for each in [*reversed(list(element.iterancestors())), element][1:])
            if path:
                yield path
            yield from (f"{path}/@{name}" if path else name for name in element.attrib)

    def scalar(self) -> Any:
        return _text(self.nodes[0]).strip() or None

    def read(self, kind: Type) -> Any:
        if kind.kind == "list":
            return self._list(kind)
        if len(self.nodes) > 1:
            raise BadValue(f"expected one value, found {len(self.nodes)}")
        node = self.nodes[0]
        if not isinstance(node, str) and node.get("nil") in ("true", "1"):
            return values.read(kind, None)
        if isinstance(node, str) or kind.is_scalar:
            text = _text(node)
            return values.read(kind, text) if kind.kind in ("string", "bytes") and not text else read_text(kind, text)
        if kind.record:
            return {name: self._part(attribute) for name, attribute in kind.record.attributes.items()}
        if kind.kind == "map":
            return {values.read_key(kind.members[0], e.get("key", e.tag)): XmlField([e]).read(kind.item) for e in node}
        return self._union(kind, node)

    def _list(self, kind: Type) -> Any:
        """Takes repeated elements, or one element around them."""
        nodes = self.nodes
        first = self.nodes[0]
        if len(nodes) == 1 and not isinstance(first, str):
            if first.get("nil") in ("true", "1"):
                return values.read(kind, None)
            tags = {child.tag for child in first}
            own = set(kind.item.record.attributes) if kind.item.record else set()
            is_empty = not tags and not (first.text or "").strip() and own.isdisjoint(first.attrib)
            if is_empty or (len(tags) == 1 and not tags & own):
                nodes = list(first)
        return [XmlField([node]).read(kind.item) for node in nodes]

    def _part(self, attribute: Attribute) -> Any:
        try:
            found = self.member(attribute)
            if not found and attribute.required and attribute.type.kind != "list":
                raise BadValue("missing, and it is required")
            return found.read(attribute.type) if found else [] if attribute.required else attribute.default
        except BadValue as error:
            if isinstance(error, Blank) and attribute.has_default:
                return attribute.default
            raise error.inside("." + attribute.name) from None

    def _union(self, kind: Type, node: Any) -> Any:
        names = [values.branch_name(branch) for branch in kind.members]
        if node.get("branch") in names:
            index = names.index(node.get("branch"))
            return [index, self.read(kind.members[index])]
        if len(node):
            raise BadValue(f"the element needs `branch` to be one of {', '.join(names)}")
        return read_text(kind, _text(node))
