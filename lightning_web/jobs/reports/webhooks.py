"""Tells registered addresses that a job has stopped, signed as the Standard Webhooks specification says.

A delivery is stored in the transaction that stops its job, and is sent at least once.
"""

import base64
import hashlib
import hmac
import json
from datetime import timedelta

from django.utils import timezone

from importer.errors import ImporterError
from lightning_web.jobs.encryption import decrypt
from lightning_web.jobs.models import Delivery, ImportConfig, ImportJob
from lightning_web.jobs.models.job import ACTIVE
from lightning_web.jobs.permissions import access

RETRY_DELAYS_S = (5, 30, 120, 600, 1800, 7200, 21600)
TIMEOUT_S = 10
DELIVERIES_PER_ROUND = 20
SECRET_PREFIX = "whsec_"
_ROW_COUNTS = ("rows_read", "rows_imported", "rows_rejected", "rows_lost")


def announce(job_id: int) -> None:
    job = ImportJob.objects.filter(pk=job_id).exclude(state__in=ACTIVE).first()
    if job and job.webhook_id:
        data = {name: getattr(job, name) for name in ("id", "name", "state", "check_only", *_ROW_COUNTS)}
        _store(job.webhook_id, f"job.{job.state}", data, job)


def announce_refusal(config: ImportConfig) -> None:
    """A scheduled run has made no job."""
    if webhook := access.webhooks_for(config.owner).filter(importconfig=config).first():
        _store(webhook.pk, "config.refused", {"id": config.pk, "name": config.name})


def _store(webhook_id: int, kind: str, data: dict[str, object], job: ImportJob | None = None) -> None:
    """A message holds no error text, as that may quote a row."""
    body = {"type": kind, "timestamp": timezone.now().isoformat(), "data": data}
    Delivery.objects.create(webhook_id=webhook_id, job=job, body=json.dumps(body))


def send_due() -> None:
    due = Delivery.objects.filter(next_attempt_at__lte=timezone.now()).select_related("webhook")
    for delivery in due.order_by("next_attempt_at")[:DELIVERIES_PER_ROUND]:
        this = Delivery.objects.filter(pk=delivery.pk)
        attempts, now = delivery.attempts, timezone.now()
        # The claim sets a later attempt, which stands if this process dies while it sends.
        claim = {"attempts": attempts + 1, "next_attempt_at": now + timedelta(seconds=6 * TIMEOUT_S)}
        if not this.filter(attempts=attempts).update(**claim):
            continue
        is_delivered, outcome = _post(delivery)
        goes_on = not is_delivered and attempts < len(RETRY_DELAYS_S)
        this.update(
            outcome=outcome,
            delivered_at=now if is_delivered else None,
            next_attempt_at=timezone.now() + timedelta(seconds=RETRY_DELAYS_S[attempts]) if goes_on else None,
        )


def _post(delivery: Delivery) -> tuple[bool, str]:
    """Redirects are not followed and the reply's body is not read."""
    import httpx

    try:
        url, headers = decrypt(delivery.webhook.encrypted_url), _signed_headers(delivery)
        with httpx.stream(
            "POST", url, content=delivery.body, headers=headers, timeout=TIMEOUT_S, trust_env=False
        ) as reply:
            return reply.is_success, f"HTTP {reply.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, ImporterError, UnicodeError) as error:
        return False, type(error).__name__  # Its text may hold the URL.


def _signed_headers(delivery: Delivery) -> dict[str, str]:
    key = base64.b64decode(decrypt(delivery.webhook.encrypted_secret).removeprefix(SECRET_PREFIX))
    sent_at = str(int(timezone.now().timestamp()))
    signature = hmac.digest(key, f"{delivery.key}.{sent_at}.{delivery.body}".encode(), hashlib.sha256)
    return {
        "content-type": "application/json",
        "webhook-id": str(delivery.key),
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
