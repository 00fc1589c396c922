"""What several nodes on one Postgres need beyond one: heartbeats, signals, slots and settings."""
