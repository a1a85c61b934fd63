"""What whoever runs a job does for it outside its steps."""

import logging
from pathlib import Path

from importer.config import Settings
from importer.errors import ImporterError
from importer.steps.step import Context
from importer.target.session import connect

logger = logging.getLogger(__name__)


def test_connection(settings: Settings) -> str:
    """The server's version."""
    with connect(settings) as session:
        return session.server.version_text


def scratch_folder(settings: Settings, default_root: Path, job_key: str) -> Path:
    return Path(settings.tikv_importer.sorted_kv_dir or default_root).absolute() / f"job-{job_key}"


def set_import_mode(settings: Settings, importing: bool) -> None:
    from importer.physical.cluster.client import open_cluster  # Only physical jobs pay for gRPC.

    open_cluster(settings, is_advisory=True).switch_mode(importing)


def release_holds(settings: Settings, job_key: str) -> None:
    """End what a job asked PD to hold back. If PD cannot be reached, it lapses by itself."""
    if settings.tikv_importer.backend == "local" and not settings.lightning.check_only:
        from importer.physical.cluster.client import open_cluster

        try:
            open_cluster(settings, is_advisory=True).release_job(job_key)
        except ImporterError as error:
            logger.warning("PD was not told that the job has stopped. %s", error.headline)


def can_resume(context: Context) -> bool:
    from importer.steps import resume  # The web server never needs the kernels behind it.

    return resume.can_resume(context)
