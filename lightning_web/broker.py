"""A Celery broker made of one folder, for an installation on one machine.

Kombu's own filesystem transport shows a message before it is written, and an empty file kills the worker
that reads it. Here a message appears by a rename, and goes to the worker that succeeds in deleting it.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any, cast

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    @property
    def _folder(self) -> Path:
        return cast("Transport", self.connection).folder

    def _put(self, queue: str, message: Any, **_: object) -> None:
        draft = self._folder / f"{time.time_ns()}_{uuid.uuid4().hex}"
        draft.write_text(dumps(message))
        draft.rename(f"{draft}.{queue}.msg")

    def _get(self, queue: str, timeout: float | None = None) -> object:
        for path in sorted(self._folder.glob(f"*.{queue}.msg")):
            try:
                message = path.read_bytes()
                path.unlink()
                return loads(message)
            except (FileNotFoundError, ValueError):
                continue  # Another worker took it, or a power cut emptied it. The timer sends it again.
        raise Empty


class Transport(virtual.Transport):
    driver_type = driver_name = "filesystem"
    Channel = Channel

    def __init__(self, client: Any, **options: Any) -> None:
        super().__init__(client, **options)
        self.folder = Path(client.transport_options["folder"])
        self.folder.mkdir(mode=0o700, exist_ok=True)
