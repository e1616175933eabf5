"""An XML element as a sample."""

from typing import Any

from rejoinder.formats.samples import Sample


def sample_of(element: Any) -> Sample:
    return Sample(_parts(element), paths="xpath", label=element.tag)


def _parts(element: Any) -> dict[str, object]:
    children: dict[str, list[object]] = {}
    for child in element:
        has_parts = len(child) or (child.attrib and not (child.text or "").strip())
        children.setdefault(child.tag, []).append(_parts(child) if has_parts else child.text or "")
    parts: dict[str, object] = {f"@{name}": value for name, value in element.attrib.items() if name != "nil"}
    return parts | {tag: values if values[1:] else values[0] for tag, values in children.items()}
