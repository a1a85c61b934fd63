import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lightning_web.settings")

app = Celery("lightning_web")
app.config_from_object("django.conf:settings", namespace="CELERY")
