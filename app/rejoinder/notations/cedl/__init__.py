"""Composite events in CEDL."""
