"""Uses an HTML report in headless Chromium, and prints what happened as JSON.

Usage: use_report PAGE STEPS, where STEPS is a JSON file of [search, kind, slice] triples.
"""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
SHOWN_IDS = """() => [...document.querySelectorAll("#records li")]
    .filter((card) => card.checkVisibility()).map((card) => card.querySelector("b").textContent)"""
FIRST_FRAME = """() => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(Math.round(performance.now())))))"""


def open_page(browser: Browser, url: str, problems: list[str], *, script: bool) -> Page:
    page = browser.new_page(java_script_enabled=script)
    page.on("console", lambda message: problems.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: problems.append(f"error: {error}"))
    page.on("dialog", lambda dialog: problems.append(f"dialog: {dialog.message}"))
    page.on("request", lambda it: problems.extend([f"request: {it.url}"] * (it.url != url)))
    page.goto(url)
    return page


def take_step(page: Page, search: str, kind: str, slice_name: str) -> object:
    page.get_by_label("Search the changed records").fill(search)
    page.locator("#controls").get_by_label(kind, exact=True).check()
    page.get_by_label("Slice", exact=True).select_option(label=slice_name)
    return page.evaluate(SHOWN_IDS)


def backgrounds(page: Page) -> dict[str, object]:
    colour = "getComputedStyle(document.body).backgroundColor"
    seen = {"light": page.evaluate(colour)}
    page.emulate_media(color_scheme="dark")
    seen["dark"] = page.evaluate(colour)
    page.emulate_media(media="print")
    seen["print"] = page.evaluate(colour)
    page.emulate_media(media="screen")
    return seen


def main() -> None:
    url, steps = Path(sys.argv[1]).resolve().as_uri(), json.loads(Path(sys.argv[2]).read_text())
    problems: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = open_page(browser, url, problems, script=True)
        seen = {"milliseconds": page.evaluate(FIRST_FRAME), "backgrounds": backgrounds(page)}
        page.set_viewport_size({"width": 360, "height": 740})
        seen["overflows_a_phone"] = page.evaluate("document.documentElement.scrollWidth > 360")
        seen["steps"] = [take_step(page, *step) for step in steps]
        plain = open_page(browser, url, problems, script=False)
        seen["without_script"] = plain.locator("#records li:visible").count()
        if plain.locator("#controls").is_visible():
            problems.append("controls are shown that cannot work")
    json.dump(seen | {"problems": problems}, sys.stdout)


if __name__ == "__main__":
    main()
