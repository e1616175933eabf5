"""What a format can tell of a record when no event type is known yet. `rejoinder init` writes types from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rejoinder.model.channels import Source
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType

# It reads a header, so that no fast path takes its records, and it wants no field.
SAMPLER = Source("sample", Setting("sample"), "json", {}, type=EventType("Sample"), fields={"": "header:"})


class Declared(NamedTuple):
    """Stands in a sample in place of a value, where the record's schema gives the type."""

    type: str  # as the `events` section writes it
    optional: bool = False


@dataclass(frozen=True)
class Sample:
    fields: Mapping[str, object] = field(default_factory=dict)  # plain data, as JSON has it
    paths: Literal["keys", "columns", "xpath"] = "keys"  # how its fields are named; only keys can hold numbers
    kind: Literal["record", "envelope", "change"] = "record"
    label: str = ""  # of an envelope or a titled schema, its type; of a change, its table
    columns: Sequence[str] = ()  # names for those of a file without a header
    schema_files: Mapping[str, str] = field(default_factory=dict)  # if these declare its type, which `label` names
