"""What an operator asks of a cluster: how far an application has come, what it needs, and removing it."""
