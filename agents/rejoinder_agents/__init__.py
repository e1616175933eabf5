"""Runs an application on Kafka."""
