"""Tasks, order, sessions and timers. Nothing here does I/O, reads a clock or knows of Kafka."""
