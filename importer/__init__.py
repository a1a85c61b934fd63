"""The core of the importer: files in, verified tables out. It knows nothing of Django or Celery."""
