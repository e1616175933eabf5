"""Takes in samples, and makes event types of them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rejoinder.formats.json_keys import path_of
from rejoinder.formats.samples import Sample
from rejoinder.scaffold.drafts import ApplicationDraft, DraftAttribute, DraftType, free_name, type_name, words_of
from rejoinder.scaffold.shapes import MOST_MEMBERS, Shape

MOST_TYPES = 100
_LABELS = ("eventtype", "eventname", "type", ".*activity", "conceptname", "event", "kind")
_CHANGES = {"c": "Created", "u": "Changed", "d": "Deleted", "r": "Read"}
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class _Leaf(NamedTuple):
    attribute: DraftAttribute
    shape: Shape


class Survey:
    def __init__(self, samples: Iterable[Sample]) -> None:
        """The first sample decides what kind of records these are. Raises StopIteration if there is none."""
        samples = iter(samples)
        self.first = next(samples)
        self._root = Shape("", is_text=self.first.paths != "keys")
        self._label_key = _label_key(self.first)
        self._labels = Counter[str]()
        self._schema_files: dict[str, str] = {}
        self._add(self.first)
        for sample in samples:
            if sample.kind == self.first.kind:
                self._add(sample)

    def _add(self, sample: Sample) -> None:
        label = str(sample.fields.get(self._label_key) or "") if self._label_key else sample.label
        if self._label_key and (not label or len(self._labels) > MOST_TYPES):
            self._label_key = None  # it is data, and names no type
        label = label if label in self._labels or len(self._labels) <= MOST_TYPES else ""
        self._labels[label] += 1
        self._schema_files |= sample.schema_files
        self._root.add(dict(sample.fields), label, splits_keys=sample.paths == "keys")

    def fill(self, draft: ApplicationDraft) -> None:
        labels = [label for label in self._labels if label and "${" not in label]
        draft.columns = self.first.columns
        if self._schema_files:
            draft.schema_files = {f"schemas/{name}": text for name, text in self._schema_files.items()}
            draft.read, draft.names_its_type = {label: label for label in labels}, len(labels) > 1
            return
        leaves = list(self._leaves(draft, self._root, (), set()))
        if self.first.kind == "change":
            self._fill_changes(draft, leaves)
        elif labels and (self._label_key or self.first.kind == "envelope" or len(labels) > 1):
            self._fill_labelled(draft, leaves, labels)
        else:
            name = type_name(labels[0] if labels and self.first.label else draft.source, draft.types)
            draft.types[name] = DraftType([self._among(leaf, list(self._labels)) for leaf in leaves])
            draft.read = {name: name}

    def _fill_changes(self, draft: ApplicationDraft, leaves: list[_Leaf]) -> None:
        """A deletion may hold nothing but the key, so every column is optional."""
        row = type_name(self.first.label or draft.source, draft.types)
        draft.types[row] = DraftType([replace(leaf.attribute, optional=True) for leaf in leaves])
        for attribute in draft.types[row].attributes:
            if attribute.path in ("op", "source", "before", "after", "ts_ms", "ts_us", "ts_ns", "transaction"):
                draft.remarks.append(f"The column `{attribute.path}` has the name of a field of Debezium's envelope.")
                attribute.path = f"after.{attribute.path}"
        for operation, ending in _CHANGES.items():
            draft.read[operation] = name = free_name(row + ending, draft.types)
            draft.types[name] = DraftType([], row)
        draft.type_from, draft.time_unit = "op", "ms"
        draft.time = DraftAttribute("", "timestamp", False, "source.ts_ms")

    def _fill_labelled(self, draft: ApplicationDraft, leaves: list[_Leaf], labels: list[str]) -> None:
        shared = [leaf for leaf in leaves if all(leaf.shape.present[label] for label in labels)]
        shared += [leaf for leaf in leaves if not leaf.shape.present.total()]
        parent = type_name(f"{draft.source} event", draft.types) if shared and labels[1:] else None
        if parent:
            draft.types[parent] = DraftType([self._among(leaf, labels) for leaf in shared])
        for label in labels:
            own = [leaf for leaf in leaves if leaf not in shared and leaf.shape.present[label]]
            own = own if parent else [*shared, *own]
            draft.read[label] = name = type_name(label, draft.types)
            draft.types[name] = DraftType([self._among(leaf, [label]) for leaf in own], parent)
        draft.type_from = self._label_key and self._path((self._label_key,))
        draft.names_its_type = not self._label_key

    def _among(self, leaf: _Leaf, labels: Sequence[str]) -> DraftAttribute:
        """It is optional unless all records with these labels have it."""
        optional = any(leaf.shape.present[label] < self._labels[label] for label in labels)
        return replace(leaf.attribute, optional=optional)

    def _path(self, keys: tuple[str, ...]) -> str:
        if self.first.paths == "xpath":
            return "/".join(keys)
        return keys[0] if self.first.paths == "columns" else path_of(keys)

    def _leaves(self, draft: ApplicationDraft, shape: Shape, keys: tuple[str, ...], taken: set[str]) -> Iterator[_Leaf]:
        for member in shape.members.values():
            own = (*keys, member.key)
            path = self._path(own)
            if len(member.members) > MOST_MEMBERS or "${" in path or path.startswith(("key:", "header:")):
                draft.remarks.append(f"`{path}` is left out, since its keys cannot be the names of attributes.")
            elif member.members:
                yield from self._leaves(draft, member, own, taken)
            elif kind := _type_of(draft, member):
                name = _attribute_name(own, taken)
                layout = _time_format(draft, member, path)
                yield _Leaf(DraftAttribute(name, kind, False, path, layout), member)
            else:
                draft.remarks.append(f"`{path}` is left out, since no one type takes its values.")


def _label_key(sample: Sample) -> str | None:
    """The field that seems to name a record's type."""
    if sample.kind != "record" or sample.schema_files:
        return None
    texts = {"".join(words_of(key)).lower(): key for key, value in sample.fields.items() if isinstance(value, str)}
    return next((key for label in _LABELS for name, key in texts.items() if re.fullmatch(label, name)), None)


def _attribute_name(keys: tuple[str, ...], taken: set[str]) -> str:
    name = keys[0] if len(keys) == 1 and _NAME.fullmatch(keys[0]) else "_".join(words_of(" ".join(keys)))[:80]
    name = name if _NAME.fullmatch(name) else f"field_{name}".rstrip("_")
    name += free_name(name.casefold(), taken)[len(name) :]
    taken.add(name.casefold())
    return name


def _time_format(draft: ApplicationDraft, shape: Shape, path: str) -> str | None:
    layouts = [reading.time_format for reading in shape.readings or ()]
    if layouts and layouts[0] and layouts[1:] and layouts[1] and layouts[1][:2] != layouts[0][:2]:
        draft.remarks.append(f"In `{path}`, the day is taken to come first. If the month does, write {layouts[1]!r}.")
    return layouts[0] if layouts and not shape.item else None


def _type_of(draft: ApplicationDraft, shape: Shape) -> str | None:
    """Text, if it had no values. A list of objects gets a type for its items."""
    if shape.item:
        item = _type_of(draft, shape.item)
        return item and f"list<{f'optional<{item}>' if shape.item.has_nulls else item}>"
    if not shape.members:
        return "string" if shape.readings is None else next((reading.type for reading in shape.readings), None)
    attributes = []
    for member in shape.members.values():
        if _NAME.fullmatch(name := member.key.removeprefix("@")) and (kind := _type_of(draft, member)):
            attributes.append(DraftAttribute(name, kind, member.present.total() < shape.present.total(), name))
    name = type_name(f"{shape.key} item", draft.types)
    draft.types[name] = DraftType(attributes)
    return name
