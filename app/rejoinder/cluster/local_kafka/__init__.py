"""A real Apache Kafka on this machine, for `rejoinder dev` and for tests."""
