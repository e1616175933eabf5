"""The ways to write a rule. Each has its parser, checks, operators, migration and explanation."""
