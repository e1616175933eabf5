"""What every role needs to run tasks on Kafka: the group, take-over, reading and checkpoints."""
