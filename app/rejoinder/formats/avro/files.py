"""Avro container files. A record's number stands in for its line."""

import json
from collections.abc import Iterator
from functools import partial

from rejoinder.formats.avro import records
from rejoinder.formats.avro.encoding import end_of, parse
from rejoinder.formats.files.blocks import Broken, FileInput, Outcome
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.unseen import FIRST
from rejoinder.model.avro_schema import Schema
from rejoinder.model.values import BadValue

_MOST_IN_BLOCK = 10_000_000  # records that take no bytes are not bounded by the block's size


def read(file: FileInput, opened: OpenFile) -> Iterator[Outcome]:
    fast = None
    for number, (schema, data) in enumerate(_records(opened), 1):
        fast = fast or records.fast_reader(file.source, schema)
        if len(data) > MOST_BYTES:
            yield number, too_large()
            continue
        if number <= FIRST:  # all have the same schema
            file.show(partial(records.fill, file.source, schema), [data])
        try:
            yield number, fast(data, None, file.prefix, number)
        except Exception:
            yield number, file.outcome(partial(records.fill, file.source, schema), data, number)


def _records(opened: OpenFile) -> Iterator[tuple[Schema, bytes]]:
    """fastavro unpacks the blocks. Their records are cut apart here, so that a bad value spoils only its own."""
    import fastavro

    try:
        blocks = fastavro.block_reader(opened.stream())
        schema = parse(json.loads(blocks.metadata["avro.schema"]))
        for block in blocks:
            data = block.bytes_.getvalue()  # type: ignore[attr-defined]
            start = 0
            for _ in range(min(block.num_records, max(len(data), _MOST_IN_BLOCK))):
                end = end_of(schema, data, start)
                yield schema, data[start:end]
                start = end
            if start < len(data):
                raise BadValue("a block holds more than its records")
    except Broken:
        raise
    except Exception as error:  # each codec has errors of its own
        raise Broken(f"the Avro container is damaged or cut short: {error!s:.200}".rstrip(": ")) from None
