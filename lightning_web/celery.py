import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lightning_web.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # They load the pages and the API, in vain.

app = Celery("lightning_web")
app.config_from_object("django.conf:settings", namespace="CELERY")
