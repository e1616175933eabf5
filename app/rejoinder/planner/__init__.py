"""Puts operators into stages and channels, and binds them to a task."""
