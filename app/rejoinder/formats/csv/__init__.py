"""CSV, which only files hold."""
