"""What whoever runs a job does for it outside its steps."""

from pathlib import Path

from importer.config import Settings
from importer.steps.step import Context
from importer.target.session import connect


def test_connection(settings: Settings) -> str:
    """The server's version."""
    with connect(settings) as session:
        return session.server.version_text


def scratch_folder(settings: Settings, default_root: Path, job_key: str) -> Path:
    return Path(settings.tikv_importer.sorted_kv_dir or default_root).absolute() / f"job-{job_key}"


def set_import_mode(settings: Settings, importing: bool) -> None:
    from importer.physical.cluster.client import open_cluster  # Only physical jobs pay for gRPC.

    open_cluster(settings).switch_mode(importing)


def can_resume(context: Context) -> bool:
    from importer.steps import resume  # The web server never needs the kernels behind it.

    return resume.can_resume(context)
