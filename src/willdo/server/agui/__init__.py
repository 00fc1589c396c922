"""The AG-UI protocol, as a rendering of a turn's events."""
