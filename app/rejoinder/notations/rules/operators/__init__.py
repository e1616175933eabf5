"""What runs rules in a task: sessions, and what they hold."""
