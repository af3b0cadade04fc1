"""The plugin as pytest finds it installed, in processes of its own."""

import tracekit

UNRELATED = """
    import sys

    def test_tracekit_is_not_loaded(request):
        assert request.config.pluginmanager.has_plugin("tracekit")
        assert [name for name in sys.modules if "tracekit" in name] == ["pytest_tracekit"]
"""
# The chain exists before tracekit is imported, and the event loops outlive their tests.
TRACED = """
    import asyncio
    import pytest
    import pytest_asyncio
    from langchain_core.tools import tool

    @tool
    def weather(city: str) -> str:
        "Look up the weather."
        return f"Sunny in {city}"

    @pytest.fixture(scope="module")
    def anyio_backend():
        return "asyncio"

    @pytest.fixture(scope="module")
    async def anyio_loop(anyio_backend):
        yield

    @pytest_asyncio.fixture(scope="module", loop_scope="module")
    async def asyncio_loop():
        yield

    async def check(trace, city):
        await asyncio.gather(weather.ainvoke(city), asyncio.to_thread(weather.invoke, city))
        assert [span.output for span in trace.spans] == [f"Sunny in {city}"] * 2

    @pytest.mark.asyncio(loop_scope="module")
    @pytest.mark.parametrize("city", ["Oslo", "Rome"])
    async def test_asyncio(asyncio_loop, trace, city):
        await check(trace, city)

    @pytest.mark.anyio
    @pytest.mark.parametrize("city", ["Oslo", "Rome"])
    async def test_anyio(anyio_loop, trace, city):
        await check(trace, city)

    def test_plain_assert(trace):
        assert weather.invoke("Lima") == "Rain"

    def test_assertion(trace):
        weather.invoke({"city": "Bern"})
        trace.assert_tool_called("weather", city="Kyiv")
"""


def test_a_suite_is_untouched_until_it_asks_and_then_failures_show_the_tree(pytester, store_path):
    pytester.makepyfile(test_1=UNRELATED, test_2=TRACED)
    result = pytester.runpytest_subprocess("--show-capture=no", "-p", "no:langsmith_plugin")

    result.assert_outcomes(passed=5, failed=2)
    result.stdout.fnmatch_lines(
        [
            "*_ test_plain_assert _*",
            "*- tracekit -*",
            "weather  tool*",
            "*Lima → Sunny in Lima",
            "*_ test_assertion _*",
            "E*weather(city='Kyiv') was not called. The calls:",
            "E*weather(city='Bern')",
            "test_2.py:*: AssertionError",
            "*- tracekit -*",
        ]
    )
    result.stdout.no_fnmatch_line("*trace_fixture.py*")
    assert not store_path.exists()


def test_saved_traces_are_named_after_their_tests(pytester):
    pytester.makepyfile(
        test_shop="""
        import pytest
        import tracekit

        @pytest.mark.parametrize("count", [1, 2])
        def test_order(trace, count):
            with tracekit.span("agent"), tracekit.span("lookup", kind="tool"):
                pass
            assert count == 1
        """
    )
    result = pytester.runpytest_subprocess("--tracekit-save", "-p", "no:langsmith_plugin")

    result.assert_outcomes(passed=1, failed=1)
    with tracekit.Store() as store:
        failed, passed = store.traces()
        assert (passed.name, passed.tags) == ("test_order[1]", ["pytest"])
        assert (failed.name, failed.tags) == ("test_order[2]", ["pytest", "failed"])
        assert [span.name for span in failed.spans] == ["test_order[2]", "lookup"]
        assert failed.root.metadata == {"test": "test_shop.py::test_order[2]", "run_name": "agent"}
