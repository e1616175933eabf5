"""Rejoinder: sense and respond on Kafka. Only the modules that docs/python.md names are public."""
