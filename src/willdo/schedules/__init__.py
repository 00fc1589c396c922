"""Schedules: compiling a request where the parser cannot, keeping it, firing it and telling the person."""
