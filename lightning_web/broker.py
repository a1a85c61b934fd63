"""A Celery broker made of one folder, for an installation on one machine.

Kombu's own filesystem transport shows a message before it is written, and an empty file kills the worker
that reads it. Here a message appears by a rename, and goes to the worker that succeeds in deleting it.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    @property
    def _folder(self) -> Path:
        folder = Path(self.connection.client.transport_options["folder"])
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def _put(self, queue: str, payload: dict[str, Any], **_: object) -> None:
        draft = self._folder / f"{time.time_ns()}_{uuid.uuid4().hex}"
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")

    def _get(self, queue: str) -> object:
        for path in sorted(self._folder.glob(f"*.{queue}.msg")):
            try:
                message = path.read_bytes()
                path.unlink()
                return loads(message)
            except (FileNotFoundError, ValueError):
                continue  # Another worker took it, or a power cut emptied it. The timer sends it again.
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
