"""tracekit's pytest plugin: the `trace` fixture.

pytest loads this in every suite, and importing tracekit hooks into threads and imports. So the
module lies outside the package, and imports it only once a test asks for the fixture.
"""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tracekit.evaluation.trace_fixture import TraceFixture

_FIXTURE = pytest.StashKey["TraceFixture"]()
_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tracekit").addoption(
        "--tracekit-save",
        action="store_true",
        help="Save what the `trace` fixture records to TRACEKIT_STORE, or the default store.",
    )


@pytest.fixture
def trace(request: pytest.FixtureRequest) -> Iterator["TraceFixture"]:
    """The model calls, tools and other spans of this test, with assertions about them."""
    from tracekit.evaluation.trace_capture import capturing, save
    from tracekit.evaluation.trace_fixture import TraceFixture

    test = request.node
    with capturing() as recording:
        test.stash[_FIXTURE], test.stash[_FAILED] = TraceFixture(recording), False
        yield test.stash[_FIXTURE]
    del test.stash[_FIXTURE]  # pytest keeps every item to the end of the session
    if request.config.getoption("tracekit_save"):
        save(recording.traces, test.name, test.nodeid, failed=test.stash[_FAILED])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and _FIXTURE in item.stash:
        item.stash[_FAILED] = True
        # Part of the traceback if there is one, which `--show-capture=no` and JUnit files keep.
        if add_section := getattr(report.longrepr, "addsection", None):
            add_section("tracekit", str(item.stash[_FIXTURE]))
        else:
            report.sections.append(("tracekit", str(item.stash[_FIXTURE])))
    return report
