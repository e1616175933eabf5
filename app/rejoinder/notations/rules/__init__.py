"""Rules in YAML: correlations, patterns and steps."""
