import pytest

from tracekit.store import Store


@pytest.fixture
def store():
    with Store() as opened:
        yield opened
