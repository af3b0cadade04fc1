"""Spans to and from OpenTelemetry."""
