import pytest

from tracekit.store.location import display_location


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me@corp:secret@db/traces", "postgresql://me@corp:***@db/traces"),
        ("postgresql://me:se?c@ret@db:5432/traces", "postgresql://me:***@db:5432/traces"),
        ("postgresql://db:5432/traces?password=se@cret", "postgresql://db:5432/traces"),
    ],
)
def test_a_password_is_never_shown(url, shown):
    assert display_location(url) == shown
