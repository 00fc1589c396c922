"""The REST API. Each function takes the parts that it needs and returns its routes."""
