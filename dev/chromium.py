"""A real Chromium for the browser tests: the one on PATH, or else Debian's, fetched without root rights."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from dev.servers import find_program, private_cache

NAMES = ("chromium", "chromium-browser", "google-chrome")
PACKAGES = '"^chromium(-common)?$"'
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
FONTS = "<fontconfig><dir>/usr/share/fonts</dir><dir>{}</dir><cachedir>{}</cachedir></fontconfig>"


@contextmanager
def chromium() -> Iterator[Browser]:
    with tempfile.TemporaryDirectory(prefix="chromium-") as name, sync_playwright() as playwright:
        program, variables = _find(Path(name))
        environment = {**os.environ, "XDG_CONFIG_HOME": name, "XDG_CACHE_HOME": name, **variables}
        with playwright.chromium.launch(executable_path=program, args=OFFLINE, env=environment) as browser:
            yield browser


def _find(folder: Path) -> tuple[Path, dict[str, str]]:
    """The program, and the environment variables that it needs."""
    if installed := next(filter(None, map(shutil.which, NAMES)), None):
        return Path(installed), {}
    with private_cache("chromium", folder) as cache:
        script, (_, libraries) = find_program("chromium", cache, PACKAGES)
    usr = script.parent.parent  # The script itself would look under the system's /usr.
    (fonts := folder / "fonts.conf").write_text(FONTS.format(usr / "share/fonts", folder))
    variable, _, value = libraries.partition("=")
    return usr / "lib/chromium/chromium", {variable: value, "FONTCONFIG_FILE": str(fonts)}
