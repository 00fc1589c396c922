"""Scoring a model through the prompts that willdo really uses."""
