"""What Kafka Connect and Debezium write, in JSON and in Avro."""
