"""Files that users send. An upload is a folder in the state folder, and a job's source like any other."""

import os
import shutil
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from importer.errors import SourceError
from lightning_web.home import exclusively
from lightning_web.jobs.errors import StateError, TooLargeError
from lightning_web.jobs.models import ImportJob, Upload
from lightning_web.jobs.models.job import ACTIVE, FINAL
from lightning_web.jobs.permissions import access, audit, roles
from lightning_web.jobs.permissions.roles import Role

MAX_FILES = 2000  # In one upload.
MAX_UPLOADS = 200  # Of one user.
MAX_NAME_BYTES = 255
MAX_DEPTH = 8
SPARE_DISK_BYTES = 2**28  # The application's database shares the disk.
ABANDONED_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class UploadedFile:
    name: str
    size: int


def create_upload(user: User) -> Upload:
    roles.require(user, Role.OPERATOR)
    if user.uploads.filter(removed_at=None).count() >= MAX_UPLOADS:
        raise TooLargeError(f"You have reached the limit of {MAX_UPLOADS} uploads.", fix="Delete some.")
    upload = Upload.objects.create(owner=user)
    upload.folder.mkdir(parents=True)
    return upload


def list_files(upload: Upload) -> list[UploadedFile]:
    files = []
    for path in sorted(upload.folder.rglob("*")):
        with suppress(FileNotFoundError):
            if path.is_file():
                files.append(UploadedFile(str(path.relative_to(upload.folder)), path.stat().st_size))
    return files


def store_file(upload: Upload, name: str, size: int, chunks: Iterable[bytes], *, by: User) -> UploadedFile:
    """Write `size` bytes under `name`, which may hold folders. The file appears whole or not at all."""
    _require_changeable(upload, by)
    name = _checked_name(name)
    _require_room(upload, name, size)
    with NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
        received = 0
        for chunk in chunks:
            if (received := received + len(chunk)) > size:
                break
            file.write(chunk)
        if received != size:
            problem = f"The file was to have {size:,} bytes, but {received:,} arrived."
            raise SourceError(problem, at=name, fix="Send it again.")
        file.flush()
        os.fsync(file.fileno())
        # Files that arrive together share one quota.
        with exclusively(settings.FILE_UPLOAD_TEMP_DIR.with_name("lock")):
            _require_changeable(upload, by)
            _require_quota(upload, name, size)
            _place(Path(file.name), upload.folder / name, name)
    Upload.objects.filter(pk=upload.pk).update(used_at=timezone.now())
    audit.record(by, "add file", upload, f"{name}, {size:,} bytes")
    return UploadedFile(name, size)


def delete_file(upload: Upload, name: str, *, by: User) -> None:
    _require_changeable(upload, by)
    try:
        (upload.folder / _checked_name(name)).unlink()
    except OSError:
        raise SourceError("The upload has no such file.", at=name) from None
    audit.record(by, "delete file", upload, name)


def delete_upload(upload: Upload, *, by: User) -> None:
    _require_changeable(upload, by)
    _remove(upload)
    audit.record(by, "delete", upload)


def remove_expired() -> None:
    """An upload goes once it has been idle for some days, unless a job that can be resumed needs it."""
    now = timezone.now()
    limit = now - timedelta(days=settings.UPLOAD_KEEP_DAYS)
    needing = ImportJob.objects.filter(~Q(state__in=FINAL) | Q(finished_at__gt=limit), upload__isnull=False)
    idle = Upload.objects.filter(removed_at=None, used_at__lt=limit)
    for upload in idle.exclude(pk__in=needing.values("upload")):
        _remove(upload)
    for leftover in settings.FILE_UPLOAD_TEMP_DIR.iterdir():
        with suppress(FileNotFoundError):
            if leftover.stat().st_mtime < (now - ABANDONED_AFTER).timestamp():
                leftover.unlink()


def _checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    parts = name.split("/")
    is_plain = not any(unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") for letter in name)
    if not is_plain or len(parts) > MAX_DEPTH or not all(map(_is_file_name, parts)):
        raise SourceError(
            f"{name[:80]!a} cannot name a file.",
            fix=f"Use at most {MAX_NAME_BYTES} bytes and {MAX_DEPTH - 1} folders, with no '..', "
            "backslash or control character.",
        )
    return name


def _is_file_name(part: str) -> bool:
    return part not in ("", ".", "..") and "\\" not in part and len(part.encode()) <= MAX_NAME_BYTES


def _require_changeable(upload: Upload, by: User) -> None:
    roles.require(by, Role.OPERATOR)
    if not access.uploads_for(by).filter(pk=upload.pk).exists():
        raise StateError("The upload has been removed, or is not yours.", fix="Start a new one.")
    if job := upload.jobs.filter(state__in=ACTIVE).first():
        raise StateError(f"{job} is reading this upload.", fix="Wait for it, or start a new upload.")


def _require_room(upload: Upload, name: str, size: int) -> None:
    if size > settings.UPLOAD_MAX_BYTES:
        problem = f"The file is larger than the limit of {filesizeformat(settings.UPLOAD_MAX_BYTES)}."
        raise TooLargeError(problem, at=name, fix="Compress it, or put it in a storage.")
    _require_quota(upload, name, size)
    if size > shutil.disk_usage(upload.folder).free - SPARE_DISK_BYTES:
        raise TooLargeError("The server's disk has no room for it.", at=name, fix="Put it in a storage.")


def _require_quota(upload: Upload, name: str, size: int) -> None:
    beside = [file for file in list_files(upload) if file.name != name]
    if len(beside) >= MAX_FILES:
        raise TooLargeError(f"An upload may have {MAX_FILES:,} files.", at=name, fix="Use a storage.")
    others = Upload.objects.filter(owner=upload.owner, removed_at=None).exclude(pk=upload.pk)
    held = sum(file.size for files in (beside, *map(list_files, others)) for file in files)
    if held + size > settings.UPLOAD_QUOTA_BYTES:
        problem = f"Your uploads would pass their limit of {filesizeformat(settings.UPLOAD_QUOTA_BYTES)}."
        raise TooLargeError(problem, at=name, fix="Delete some, or put the file in a storage.")


def _place(received: Path, destination: Path, name: str) -> None:
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.unlink(missing_ok=True)
        destination.hardlink_to(received)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise SourceError("A file and a folder cannot share a name.", at=name, fix="Rename one.") from None


def _remove(upload: Upload) -> None:
    shutil.rmtree(upload.folder, ignore_errors=True)
    Upload.objects.filter(pk=upload.pk).update(removed_at=timezone.now())
