"""Names and types, the plan, and the generated Python."""
