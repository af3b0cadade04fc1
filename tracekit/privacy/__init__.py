"""What may be kept of a span, and for how long."""
