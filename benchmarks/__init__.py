"""Measures Rejoinder beside other engines. `python -m benchmarks --help` lists the comparisons."""
