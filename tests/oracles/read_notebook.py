"""Prints the text that a browser shows of an exported notebook, and of the frame in it."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page()
    # The export would fetch MathJax.
    page.route("http*://**/*", lambda route: route.abort())
    page.goto(Path(sys.argv[1]).absolute().as_uri())
    frame = page.frame_locator("iframe").locator("body").inner_text()
    print(json.dumps({"page": page.inner_text("body"), "frame": frame}))
    for screenshot in sys.argv[2:]:
        page.screenshot(path=screenshot, full_page=True)
