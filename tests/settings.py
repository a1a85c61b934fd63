"""The server's settings, with a throwaway state folder."""

import atexit
import os
import shutil
import tempfile

os.environ["LIGHTNING_WEB_HOME"] = tempfile.mkdtemp(prefix="lightning-web-test-")
atexit.register(shutil.rmtree, os.environ["LIGHTNING_WEB_HOME"], ignore_errors=True)

from lightning_web.settings import *  # noqa: E402, F403
from lightning_web.settings import DATABASES, HOME  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}  # Threads cannot share one in memory.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Spares each test client a walk over the static files.
