"""Detects composite events."""
