"""Language models: the client, reading replies, and the local engine."""
