"""What views need from the application that is serving them."""

from flask import Flask, current_app

from tracekit.store import Store
from tracekit.store.location import display_location


def install(app: Flask, store: Store) -> None:
    app.extensions["tracekit.store"] = store
    app.context_processor(lambda: {"store_location": display_location(store._location)})


def current_store() -> Store:
    store: Store = current_app.extensions["tracekit.store"]
    return store
