"""Scopes, live spans and their delivery to handlers."""
