"""Grammars and parsers."""
