import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lightning_web.settings")

application = get_wsgi_application()

reverse("health")  # Imports every view now, and not during the first request.
gc.freeze()  # What is imported stays, so a full collection need not hold up requests to walk it.
