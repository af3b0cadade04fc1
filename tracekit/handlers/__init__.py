"""The consumers of spans."""
