import json
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.samples import (
    MARKUP,
    agent_run,
    make_span,
    markup_everywhere,
    span_id,
    trace_id,
)

TRACE = f"traces/{trace_id(1)}"


def test_from_the_list_to_a_span_and_back(store, page, site):
    store.add(agent_run())
    page.goto(".")
    expect(page.locator("time").first).to_have_text("21:01:00")
    page.locator("tbody tr").click()
    page.get_by_role("treeitem", name="weather").click()
    expect(page.get_by_label("Error", exact=True)).to_contain_text("No reply")
    expect(page.locator(".panel time")).to_have_text("21:01:01")
    expect(page).to_have_url(f"{site}{TRACE}?span={span_id(3)}")
    page.reload()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("weather")
    page.get_by_text("Stack trace").click()
    expect(page.get_by_text("weather.py")).to_be_visible()
    page.go_back()
    expect(page).to_have_url(site)


def test_paging_keeps_the_search(store, page):
    store.add([make_span(trace=n, status="error" if n <= 52 else "ok") for n in range(1, 60)])
    page.goto(".")
    page.keyboard.press("/")
    page.keyboard.type("status:error\n")
    expect(page).to_have_url(re.compile("q=status"))
    expect(page.get_by_role("img", name="error")).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Newest").click()
    expect(page.get_by_role("img", name="error")).to_have_count(50)


def test_the_tree_by_keyboard_and_mouse(store, page):
    store.add(agent_run())
    page.goto(f"{TRACE}?span={span_id(1)}")
    title, rows = page.locator(".panel h2"), page.get_by_role("treeitem")
    for key, name in [("j", "ChatOpenAI"), ("ArrowDown", "weather"), ("ArrowLeft", "forecaster")]:
        page.keyboard.press(key)
        expect(title).to_have_text(name)
    page.keyboard.press("ArrowLeft")
    expect(rows).to_have_count(1)
    page.locator(".twisty").first.click()
    expect(rows).to_have_count(4)


def test_the_raw_view_copies_and_stays_open(store, page):
    store.add(agent_run())
    page.goto(TRACE)
    page.get_by_role("link", name="Raw").click()
    page.get_by_role("treeitem", name="weather").click()
    expect(page.locator("#raw-span")).to_contain_text("TimeoutError")
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert json.loads(page.evaluate("navigator.clipboard.readText()"))["id"] == span_id(3)


def test_long_text_unfolds(store, page):
    store.add([make_span(input="line\n" * 100)])
    page.goto(TRACE)
    folded = page.locator(".text").bounding_box()["height"]
    page.get_by_role("button", name="Show more").click()
    assert page.locator(".text").bounding_box()["height"] > 5 * folded


def test_markup_stays_text(store, page):
    store.add(markup_everywhere())
    for address in [".", f"?q={MARKUP}", f"{TRACE}?span={MARKUP}", f"{TRACE}?view=raw", TRACE]:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("</title></pre><img")
        expect(page.locator(".injected")).to_have_count(0)
    with page.expect_response(re.compile("/panel")):
        page.get_by_role("treeitem").click()
    expect(page.locator(".panel")).not_to_have_attribute("aria-busy", "true")
    expect(page.locator(".panel h2")).to_have_text(MARKUP)
    expect(page.locator(".injected")).to_have_count(0)


def test_a_lost_server_is_reported(store, page, browser_errors):
    store.add(agent_run())
    page.goto(TRACE)
    page.context.set_offline(True)
    page.get_by_role("treeitem", name="weather").click()
    expect(page.locator(".panel").get_by_role("alert")).to_contain_text("still running")
    assert all("ERR_INTERNET_DISCONNECTED" in error for error in browser_errors)
    browser_errors.clear()


@pytest.mark.parametrize("address", [".", TRACE, f"{TRACE}?view=raw"])
def test_nothing_scrolls_sideways_at_800_pixels(store, page, address):
    long = "w" * 400
    store.add([make_span(name=long, input={long: long}, output=long, tags=[long], model=long)])
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto(address)
    overflow = page.locator("html, .tree, .panel").evaluate_all(
        "panes => panes.map(pane => pane.scrollWidth - pane.clientWidth)"
    )
    assert set(overflow) == {0}


def test_the_theme_follows_the_system(page):
    page.goto(".")
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 248, 250)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 17, 20)")
