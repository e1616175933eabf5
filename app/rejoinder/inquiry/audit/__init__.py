"""Compares the committed responses with those that the events give in their true order."""
