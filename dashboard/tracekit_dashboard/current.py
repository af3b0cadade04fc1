"""What views need from the application that is serving them."""

from flask import Flask, current_app

from tracekit.store import Store


def install(app: Flask, store: Store) -> None:
    app.extensions["tracekit.store"] = store


def current_store() -> Store:
    store: Store = current_app.extensions["tracekit.store"]
    return store
