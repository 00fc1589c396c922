"""A small office of tools with state, and requests that are scored by the state that each leaves."""
