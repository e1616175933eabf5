"""The outside world, apart from Kafka: webhooks, mail and commands; POSTs and followed files."""
