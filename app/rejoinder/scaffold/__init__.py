"""Writes a first application for the records of a file or a topic."""
