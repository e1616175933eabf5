"""Checks the patterns of YAML rules, lays out their state, and generates their code."""
