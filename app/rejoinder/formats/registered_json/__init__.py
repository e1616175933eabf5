"""JSON whose JSON Schema is in the Schema Registry."""
