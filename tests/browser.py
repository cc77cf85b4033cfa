"""Headless Chromium, for the tests of pages."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

PHONE = {"width": 360, "height": 700}

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_OFFLINE = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@contextmanager
def chromium() -> Iterator["Browser"]:
    """The browser on PATH. Where there is none, the test is skipped."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        pytest.skip("chromium is not on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def phone(browser: "Browser", **options) -> Iterator["Page"]:
    """A tab that agrees to every question. Any error of a script or of the content policy fails the test."""
    errors = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            errors.append(message.text)

    with browser.new_context(**{"viewport": PHONE} | options) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)  # which only ends a test that would hang
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", note)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert errors == []


def press(page: "Page", name: str) -> None:
    """An action's button, and wait until the page takes the next press."""
    page.get_by_role("button", name=name).click()
    page.locator("body:not(.acting)").wait_for()
