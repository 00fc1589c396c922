"""Reads the web: pages as text, and search through the person's own endpoint."""

FETCH = "web.fetch"
SEARCH = "web.search"
