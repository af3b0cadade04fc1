"""The sources of spans."""
