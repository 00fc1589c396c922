"""The REST API, one noun a file. Each has a function that takes what it needs and returns its routes."""
