"""Pure functions of traces."""
