"""A task of sense, and how the time of its source partitions moves."""
