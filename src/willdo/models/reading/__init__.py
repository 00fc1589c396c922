"""From streamed chunks to a `Reply`, forgiving the ways in which models and servers stray."""
