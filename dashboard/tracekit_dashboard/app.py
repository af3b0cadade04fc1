"""Assembles the application."""

import os

from flask import Flask

from tracekit.store import Store
from tracekit_dashboard import current, errors, security, templating
from tracekit_dashboard.views import otlp, trace, traces


def create_app(store: Store | str | os.PathLike[str] | None = None) -> Flask:
    """The dashboard of a `Store`, of the store at a location, or of the default store."""
    app = Flask(__package__)
    current.install(app, store if isinstance(store, Store) else Store(store))
    templating.install(app)
    security.install(app)
    errors.install(app)
    app.register_blueprint(traces.blueprint)
    app.register_blueprint(trace.blueprint)
    app.register_blueprint(otlp.blueprint)
    return app
