"""Avro: schemas, framing, and records to events and back."""
