"""The application as its files declare it, with source positions."""
