"""How long a SQL server waits for the importer, found by sampling its process list."""

import random
import threading

MEAN_INTERVAL_S = 0.005
COMMAND, STATEMENT = 4, 7  # Columns of SHOW PROCESSLIST.


class IdleMeter:
    """with IdleMeter(server) as meter: ...; then read `meter.idle_share`.

    Nothing stands between importer and server. A statement that is still arriving counts as idle time,
    and the sampler runs most easily when a core is free, so the share errs on the high side.
    """

    def __init__(self, server):
        self._server, self._stop = server, threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)
        self._samples = []  # (is any statement running, is a load running)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _sample(self):
        with self._server.connect() as connection, connection.cursor() as cursor:
            connection.use_unicode = False  # A statement's text may be cut in the middle of a character.
            while not self._stop.wait(random.uniform(0, 2 * MEAN_INTERVAL_S)):
                cursor.execute("SHOW PROCESSLIST")
                running = [row[STATEMENT] or b"" for row in cursor if row[COMMAND] == b"Query"]
                is_loading = any(text.startswith((b"INSERT", b"REPLACE")) for text in running)
                self._samples.append((len(running) > 1, is_loading))

    @property
    def idle_share(self):
        """Between the first INSERT seen and the last, the share of time with no statement running."""
        loading = [at for at, (_, is_loading) in enumerate(self._samples) if is_loading]
        if not loading:
            return None
        window = self._samples[loading[0] : loading[-1] + 1]
        return sum(not is_busy for is_busy, _ in window) / len(window)
