"""Drives real workers and brokers through faults, and compares what they commit with `rejoinder run`."""
