"""Reads what the first release stored, where the present format differs: `state` for tasks, `files` for versions."""
