"""What every other package shares: messages, events, errors, limits, settings and the clock."""
