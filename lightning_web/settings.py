"""The settings of the web server and the workers. docs/operation.md lists the environment variables."""

import os
from pathlib import Path

from lightning_web import core_settings, environment
from lightning_web.core_settings import *  # noqa: F403
from lightning_web.core_settings import HOME, env

DEBUG = environment.switch("DEBUG")
ALLOWED_HOSTS = env.list("LIGHTNING_WEB_ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])

UPLOAD_MAX_BYTES = environment.whole_number("UPLOAD_MAX_MIB", 10 * 1024) * 2**20
UPLOAD_QUOTA_BYTES = environment.whole_number("UPLOAD_QUOTA_MIB", 50 * 1024) * 2**20
UPLOAD_KEEP_DAYS = environment.whole_number("UPLOAD_KEEP_DAYS", 7)
DATA_UPLOAD_MAX_NUMBER_FILES = 2000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000  # A form may map each of a table's columns.
FILE_UPLOAD_TEMP_DIR = HOME / "uploads" / "incoming"  # The system's own may be a file system in memory.
FILE_UPLOAD_TEMP_DIR.mkdir(parents=True, exist_ok=True)

INSTALLED_APPS = [
    "frontend",
    "lightning_web.cli",
    *core_settings.INSTALLED_APPS,
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "frontend.middleware.page_headers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "lightning_web.guards.limit_forms",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "lightning_web.urls"
WSGI_APPLICATION = "lightning_web.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "DIRS": [Path(__file__).parent / "api" / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Static files are served from the installed packages, so there is nothing to collect.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = LOGIN_URL
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
if environment.switch("HTTPS"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = ["^health/"]  # Probes do not come through the proxy.
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

_API_RATE = environment.matching("API_RATE", r"[0-9]+/[smhd][a-z]*", "1000/second", "a rate like 600/minute")
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "lightning_web.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["lightning_web.api.authentication.RoleAndScope"],
    "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": _API_RATE},
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "lightning_web.api.paging.Paging",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_METADATA_CLASS": None,  # The OpenAPI document says what OPTIONS would.
    "DEFAULT_SCHEMA_CLASS": "lightning_web.api.schema.Schema",
    "EXCEPTION_HANDLER": "lightning_web.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Lightning Web",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "ENUM_NAME_OVERRIDES": {"JobState": "lightning_web.jobs.models.JobState"},
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
}

CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
if "LIGHTNING_WEB_BROKER_URL" in os.environ:
    CELERY_BROKER_URL = env.str("LIGHTNING_WEB_BROKER_URL")
    CELERY_WORKER_PREFETCH_MULTIPLIER = 1
    # A call may be lost, so it is neither retried nor acknowledged to Redis. An acknowledgement that failed
    # would count against the limit above for good, and the worker would stop listening.
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, object] = {"ack_emulation": False, "max_retries": 0}
else:
    CELERY_BROKER_URL = "filesystem://localhost"
    CELERY_BROKER_TRANSPORT = "lightning_web.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(HOME / "broker"), "polling_interval": 0.02}
    # With a limit, Celery's polling loop stalls for two seconds whenever the limit is reached.
    CELERY_WORKER_PREFETCH_MULTIPLIER = 0

_LOG_LEVEL = environment.matching(
    "LOG_LEVEL", "(?i)debug|info|warn(ing)?|error|fatal|critical", "info", "debug, info, warn, error or fatal"
)
LOGGING_CONFIG = "logging.config.dictConfig"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lightning": {"()": "lightning_web.logs.LightningFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lightning"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "lightning_web": {"level": _LOG_LEVEL.upper()},
    },
}
