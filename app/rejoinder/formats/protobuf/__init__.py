"""Protobuf. Only `format.py` is imported before a source or a sink asks for it."""
