"""What views need from the application that is serving them."""

from flask import Flask, current_app

from tracekit.store import Store
from tracekit.store.location import default_path, display_location


def install(app: Flask, store: Store) -> None:
    app.extensions["tracekit.store"] = store
    about_store = {
        "store_location": display_location(store._location),
        "is_default_store": store._location == default_path(),
    }
    app.context_processor(lambda: about_store)


def current_store() -> Store:
    store: Store = current_app.extensions["tracekit.store"]
    return store
