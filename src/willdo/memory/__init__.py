"""Lasting facts about a person, and search over those and past threads."""
