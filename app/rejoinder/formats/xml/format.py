"""XML as a format. Its modules are imported when they are needed, since lxml would slow every command's start."""

import re
from collections.abc import Iterator

from rejoinder.formats.files.blocks import Block, FileInput
from rejoinder.formats.files.opening import OpenFile, is_text
from rejoinder.formats.format import Content, Fit, Format, Publisher, Reader
from rejoinder.formats.json_schema import Json
from rejoinder.formats.mapping import Record
from rejoinder.formats.samples import Sample
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.types import TYPE, Event


class XmlFormat(Format):
    name = "xml"
    title = "XML"
    content_type = "application/xml"
    uses = ("source", "sink", "webhook", "followed file")
    may_round = True

    def reader(self, source: Source, application: Application) -> Reader:
        from rejoinder.formats.xml.records import XmlReader

        return XmlReader(source)

    def fault_of_path(self, path: str) -> str | None:
        from rejoinder.formats.xml import paths

        fault = paths.fault_of(path)
        return fault and f"`{path}` is not an XPath 1.0 expression: {fault}"

    def fit(self, head: bytes, suffixes: set[str]) -> Fit:
        if re.match(rb"<([?!]|[\w:.\x80-\xff-]+(\s+[\w:.-]+\s*=|\s*/?>\s*(<|$)))", head):
            return Fit.CERTAIN
        return Fit.PLAUSIBLE if ".xml" in suffixes and is_text(head) else Fit.NONE

    def read_file(self, file: FileInput, opened: OpenFile) -> Iterator[Block]:
        from rejoinder.formats.xml import files

        return file.collect(files.read(file, opened))

    def sample(self, record: Record, data: bytes) -> Sample:
        from rejoinder.formats.xml import records, samples

        return samples.sample_of(records.parse(data))

    def write(self, application: Application, event: Event) -> bytes:
        from rejoinder.formats.xml import writing

        return writing.write_event(application.types[event[TYPE]], event)

    def publisher(self, source: Source, application: Application) -> Publisher:
        from rejoinder.formats.xml import writing

        return lambda event, parts: writing.write_paths(event[TYPE], parts)

    def describe(self, content: Content) -> list[Json]:
        listed = "".join(f"\n- {name}: `{path}`" for name, path in content.paths.items())
        return [{"contentType": self.content_type, "description": f"An element with these attributes:\n{listed}"}]


XML = XmlFormat()
