"""A real `lightning-web serve`, and a real Chromium in front of it."""

import os
import subprocess
import sys

import httpx
import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from dev.chromium import chromium
from dev.demo import CHECKOUT
from dev.servers import free_port
from tests.browser.visitor import PASSWORD, Visitor


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its URL. It knows one administrator, and nothing else."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("LIGHTNING_WEB_")}
    variables |= {name: os.environ[name] for name in os.environ.keys() & {"LIGHTNING_WEB_CACHE"}}
    variables |= {
        "LIGHTNING_WEB_HOME": str(tmp_path_factory.mktemp("home")),
        "DJANGO_SETTINGS_MODULE": "lightning_web.settings",
        "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
    }
    manage, address = [sys.executable, CHECKOUT / "manage.py"], f"127.0.0.1:{free_port()}"
    first_user = ["createsuperuser", "--noinput", "--username=admin", "--email=admin@example.com"]
    subprocess.run([*manage, *first_user], env=variables, check=True)
    with subprocess.Popen([*manage, "serve", "--bind", address], env=variables) as server:
        try:
            patiently = retry(stop=stop_after_delay(60), wait=wait_fixed(0.1))
            patiently(httpx.get)(f"http://{address}/login/", trust_env=False)
            yield f"http://{address}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, beside which other modules could not use Django's ORM."""
    with chromium() as running:
        yield running


@pytest.fixture
def visit(site, browser):
    """Signs a user in, in a window of their own. A script error or a breach of the CSP fails the test."""
    visitors = []

    def sign_in(username="admin", **options):
        visitors.append(visitor := Visitor(browser, site, **options))
        visitor.sign_in(username)
        return visitor

    yield sign_in
    for visitor in visitors:
        visitor.page.context.close()
    assert [error for visitor in visitors for error in visitor.errors] == []
