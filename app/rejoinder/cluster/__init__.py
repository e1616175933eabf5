"""An application on a Kafka cluster, as workers, commands and the client all see it."""
