"""The settings that running a job needs. `lightning-import` loads only these, and so starts quickly."""

from pathlib import Path

import environ

from lightning_web import environment
from lightning_web.home import open_home, read_secret_keys, use_key

env = environ.Env()

HOME = open_home()
use_key(HOME)
_stated_key = env.str("LIGHTNING_WEB_SECRET_KEY", "")
SECRET_KEY, *SECRET_KEY_FALLBACKS = [_stated_key] if _stated_key else read_secret_keys(HOME)
SECRET_KEY_FALLBACKS += env.list("LIGHTNING_WEB_OLD_SECRET_KEYS", default=[])
SCRATCH = Path(env.str("LIGHTNING_WEB_SCRATCH", "") or HOME / "scratch").absolute()
LEASE_S = environment.number("LEASE_SECONDS", 20, least=1)  # A worker that is silent this long is dead.
STEP_PROCESSES = environment.whole_number("STEP_PROCESSES", None)
KEEP_DAYS = environment.number("KEEP_DAYS", 90)

INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "lightning_web.jobs"]

_SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "lightning-web.sqlite3"}
_url = environment.matching(
    "DATABASE_URL", "(postgres|postgresql|mysql|sqlite)://.+", "", "a postgres://, mysql:// or sqlite:// URL"
)
_database = env.db_url_config(_url) if _url else _SQLITE
if _database["ENGINE"] == _SQLITE["ENGINE"]:
    # A transaction that takes the write lock only at its first write fails instead of waiting.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
elif _database["ENGINE"] == "django.db.backends.mysql":
    import pymysql

    pymysql.install_as_MySQLdb()

DATABASES = {"default": {**_database, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TIME_ZONE = environment.time_zone("TIME_ZONE", "UTC")
USE_TZ = True
USE_I18N = False
LOGGING_CONFIG: str | None = None
