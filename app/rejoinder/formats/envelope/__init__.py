"""Envelopes, which hold an event with its type, time and id."""
