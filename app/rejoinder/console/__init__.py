"""The web console: an API over an application's files and its running service, and the page that uses it."""
