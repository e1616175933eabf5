"""An application's sources and sinks without a broker: records in, envelopes out."""

import json
import tempfile
from pathlib import Path

from rejoinder.compiler.build import compile_folder
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.files.blocks import Listener
from rejoinder.formats.files.sorting import read_sorted
from rejoinder.formats.messages import PlainMessage
from rejoinder.formats.records import RecordDecoder
from rejoinder.model.values import BadValue

NEW_YEAR = "2026-01-01T00:00:00Z"
NEW_YEAR_MS = 1_767_225_600_000
SKIPPED = "skipped"


def compile_text(yaml, *schemas, files=None):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.yaml").write_text("name: shop\n" + yaml, encoding="utf-8")
        for number, schema in enumerate(schemas):
            Path(folder, f"{number}.avsc").write_text(json.dumps(schema))
        for name, text in (files or {}).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        return compile_folder(Path(folder))


def message(value, key=None, headers=None, milliseconds=NEW_YEAR_MS):
    def encoded(part):
        return part if part is None or isinstance(part, bytes) else part.encode()

    value = json.dumps(value) if isinstance(value, dict | list) else value
    pairs = [(name, encoded(text)) for name, text in dict(headers).items()] if headers else None
    return PlainMessage(encoded(value), encoded(key), pairs, 7, milliseconds)


class Topic:
    """The application's first source, or its default one."""

    def __init__(self, yaml, *schemas, files=None):
        self.compiled = compile_text(yaml, *schemas, files=files)
        self.application = self.compiled.application
        self.source = next(iter(self.compiled.program.sources.values()))
        self.decoder = RecordDecoder(self.source, self.application)

    def outcome(self, record):
        """The event, SKIPPED or a dead letter's cause. The general path and the fast ones must agree on it."""
        position = f"{self.source.name}-0-{record.offset()}"
        try:
            general = self.decoder.read_general(record, position, None, self.decoder.trails[0]) or SKIPPED
        except BadValue as error:
            general = str(error)
        decoded = self.decoder.decode(0, [record])
        (batched,) = [*decoded.events, *(cause for _, cause in decoded.rejected), *[SKIPPED] * decoded.skipped]
        assert repr(batched) == repr(general), record
        return general

    def read(self, value, **more):
        """An envelope, SKIPPED or a dead letter's cause."""
        outcome = self.outcome(message(value, **more))
        return outcome if isinstance(outcome, str) else self.envelope(outcome)

    def data(self, value, **more):
        outcome = self.read(value, **more)
        return outcome if isinstance(outcome, str) else outcome["data"]

    def envelope(self, event):
        return json.loads(envelope(self.application, event))

    def read_file(self, path, content=None, encoding=None):
        """The file's envelopes in time order, and `line: cause` for each bad record."""
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        problems = []
        events = read_sorted(
            [path],
            self.source,
            self.application,
            lambda file, line, cause: problems.append(f"{line}: {cause}"),
            Listener(encoding=encoding),
        )
        return [self.envelope(found.event) for found in events], problems
