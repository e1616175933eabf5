"""Rejoinder: sense and respond on Kafka. Only the modules that docs/architecture.md names are public."""
