"""tracekit's dashboard, as a WSGI application."""

from tracekit_dashboard.app import create_app

__all__ = ["create_app"]
