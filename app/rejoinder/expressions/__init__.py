"""One tree of operations for every notation: its checks, its functions and aggregates, and the code that it becomes."""
