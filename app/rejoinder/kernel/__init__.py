"""Order, stages, tables, batches and tasks. Nothing here does I/O, reads a clock, or knows of a notation."""
