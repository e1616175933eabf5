"""Works out event types, and a source for them, from records that someone has pasted."""

import tempfile
from pathlib import Path

from pydantic import BaseModel

from rejoinder.console.errors import CannotMeet
from rejoinder.console.spans import Value, read_spans
from rejoinder.model.problems import InvalidApplication, Mistake
from rejoinder.scaffold.drafts import ApplicationDraft
from rejoinder.scaffold.fitting import choose_time, widen
from rejoinder.scaffold.in_files import FileRecords
from rejoinder.scaffold.survey import Survey

_NO_RECORDS = "No record was found in this. Paste JSON, XML, or CSV with its header."


class Inferred(BaseModel):
    events: dict[str, Value]
    source: Value  # one that reads such records
    remarks: list[str]


def infer(name: str, records: str) -> Inferred:
    """`name` is that of the type, unless the records name theirs."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample"
        path.write_text(records.strip() + "\n", encoding="utf-8", errors="replace")
        try:
            draft, refused = _drafted(name, FileRecords(str(path), "utf-8"))
        except (Mistake, InvalidApplication, StopIteration):
            raise CannotMeet(_NO_RECORDS) from None
    [root] = read_spans(draft.files.texts["app.yaml"])
    declared = {
        section.name: {item.name: item.content.value for item in section.content.items} for section in root.items
    }
    events, sources = declared["events"], declared["sources"]
    remarks = [*draft.remarks, *([f"Some records would be dead letters: {refused}"] if refused else [])]
    return Inferred(events={kind: events[kind] for kind in draft.types}, source=sources[draft.source], remarks=remarks)


def _drafted(name: str, records: FileRecords) -> tuple[ApplicationDraft, str]:
    """Also why the first record that still cannot be read cannot."""
    draft = ApplicationDraft(
        "sample", name, name.lower(), records.format.name if "source" in records.format.uses else "json"
    )
    survey = Survey(records.samples())
    survey.fill(draft)
    if draft.schema_files or not draft.attributes():
        raise CannotMeet(_NO_RECORDS)
    if not draft.time and survey.first.kind != "envelope":
        choose_time(draft, records)
    return draft, next((refusal.cause for refusal in widen(draft, records)), "")
