import pytest

from tracekit.store import Store
from tracekit_dashboard import create_app


@pytest.fixture
def store(store_path):
    with Store(store_path) as store:
        yield store


@pytest.fixture
def client(store):
    app = create_app(store)
    app.testing = True
    return app.test_client()
