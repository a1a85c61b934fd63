"""Uses the pages as a person does: by labels and by the words on buttons."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PASSWORD = "a long enough password"
PATIENCE_MS = 120_000  # A first job may wait for the kernels to be compiled.


class Visitor:
    def __init__(self, browser, site, *, has_javascript=True, **options):
        self.page = browser.new_context(
            base_url=site, java_script_enabled=has_javascript, **options
        ).new_page()
        self.page.set_default_navigation_timeout(PATIENCE_MS)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on(
            "console", lambda line: "Content Security" in line.text and self.errors.append(line.text)
        )
        self._has_javascript = has_javascript

    def sign_in(self, username):
        self.page.goto("/")
        self.audit()
        self.fill({"Username": username, "Password": PASSWORD})
        self.press("Sign in")

    def fill(self, values):
        for label, value in values.items():
            field = self.page.get_by_label(label, exact=True)
            if value is True:
                field.check()
            elif field.locator("option").count():
                field.select_option(label=value)
            else:
                field.fill(str(value))

    def press(self, words, within=None):
        """A button or a link that leads to another page, which must pass axe."""
        area = within or self.page
        target = area.get_by_role("button", name=words, exact=True)
        with self.page.expect_navigation():
            target.or_(area.get_by_role("link", name=words, exact=True)).first.click()
        self.audit()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text, timeout=PATIENCE_MS)

    def awaits(self, state):
        """The job's page gets there by itself, with no reload."""
        shown = self.page.locator(".verdict > .state")
        expect(shown).not_to_have_text(re.compile("Queued|Running|Stalled"), timeout=PATIENCE_MS)
        assert shown.inner_text() == state, self.page.locator(".verdict").inner_text()
        self.audit()

    def audit(self):
        if self._has_javascript:
            results = Axe().run(self.page)
            assert not results.violations_count, f"{self.page.url}\n{results.generate_report()}"

    def add_connection(self, name, server):
        self.page.goto("/connections/new/")
        self.fill({"Name": name, "Host": server.host, "Port": server.port})
        self.fill({"User": server.user, "Password": server.password})
        self.press("Save")

    def add_storage(self, name, folder):
        self.page.goto("/storages/new/")
        self.fill({"Name": name, "Location": folder})
        self.press("Save")
