"""Take the README's picture: the top of the example's page, in Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import paceline

ROOT = Path(__file__).resolve().parent.parent
WIDTH = 900

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    paceline.report(ROOT / "examples/aiperf", html=(file := Path(folder, "report.html")))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
    page.goto(file.as_uri())
    page.wait_for_selector(".chart svg .role-mark > *")
    end = page.locator("summary").first.bounding_box()
    clip = {"x": 0, "y": 20, "width": WIDTH, "height": end["y"] + end["height"] - 10}
    page.screenshot(path=ROOT / "docs/images/report.png", clip=clip)
