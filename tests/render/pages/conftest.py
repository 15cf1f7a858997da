import shutil

import pytest

SETTLED = """() => [...document.querySelectorAll(".chart")].every(
    (chart) => !chart.clientWidth || chart.querySelector("svg .role-mark > *"))"""


@pytest.fixture(scope="module")
def browser():
    """For one module at a time: Playwright keeps an event loop running in the thread until it is stopped."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no Chromium on PATH to draw the pages in")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Visit:
    """An open page. Whatever it logs, throws or asks the network for is a complaint."""

    def __init__(self, context, path):
        self.page, self.complaints = context.new_page(), []
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("request", lambda asked: asked.url == path.as_uri() or self.complaints.append(asked.url))
        self.page.goto(path.as_uri())

    def settle(self):
        # Playwright's own waiting would need eval, which the page forbids.
        for _ in range(1000):
            if self.complaints or self.page.evaluate(SETTLED):
                break
            self.page.wait_for_timeout(20)
        else:
            self.complaints.append("a chart was never drawn")
        assert not self.complaints
        assert self.page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
        return self

    def section(self, title):
        return self.page.locator(f"section:has(> h2:text-is('{title}')):visible")

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).first.click()
        return self.settle()

    def try_every_button(self):
        for label in dict.fromkeys(self.page.locator("button:visible").all_inner_texts()):
            self.press(label)
        return self

    def table(self, title):
        """The rows behind a section's chart, opened as a reader would."""
        details = self.section(title).locator("details:visible").first
        if details.get_attribute("open") is None:
            details.locator("summary").click()
        return details.locator("tbody tr").evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.innerText))")

    def labels(self, title):
        return self.section(title).locator("svg:visible text").all_text_contents()

    def boxes(self, title, selector):
        marks = self.section(title).locator(f".chart:visible {selector}")
        return marks.evaluate_all("marks => marks.map((mark) => mark.getBoundingClientRect().toJSON())")

    def tip_on(self, title, selector):
        self.section(title).locator(f".chart:visible {selector}").first.scroll_into_view_if_needed()
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        box = self.boxes(title, selector)[0]
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        return self.page.locator("#tip:visible").inner_text().splitlines()

    @property
    def answer(self):
        return self.page.locator("h1").first.inner_text()


@pytest.fixture
def visit(browser, cli, tmp_path):
    """Run a command that writes a page, and open that offline, by default on a phone."""
    contexts = []

    def open_page(*words, width=360, **options):
        path = tmp_path / f"page {len(contexts)}.html"
        outcome = cli(*words, "--out" if words[0] == "site" else "--html", path)
        assert outcome.code == 0, outcome.err
        contexts.append(browser.new_context(offline=True, viewport={"width": width, "height": 800}, **options))
        opened = Visit(contexts[-1], path)
        return opened.settle() if options.get("java_script_enabled", True) else opened

    yield open_page
    for context in contexts:
        context.close()
