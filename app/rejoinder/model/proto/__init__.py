"""Protobuf schemas. Its library is slow to import, so this folder is imported only where one is met."""
