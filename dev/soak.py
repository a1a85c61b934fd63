"""Kills workers and commands at random moments, and checks that no row is lost or doubled.

    python -m dev.soak --kills 200

Rounds take turns between logical mode on MariaDB and physical mode on the simulator, and between two workers
and `lightning-import`. The seed fixes the data and the choices, but not how the processes interleave.
"""

import argparse
import gzip
import os
import random
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import count, product
from multiprocessing.process import BaseProcess
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any

import django

from dev.fleet import Fleet, open_fleet, wait_until
from dev.mariadb import SqlServer, throwaway_mariadb
from importer.config import build_settings
from importer.steps.small_table import MAX_FILES

if TYPE_CHECKING:
    from lightning_web.jobs.models import ImportJob

ROWS = 1500
KILLS_PER_ROUND = 9  # A step that loses its worker ten times fails its job.
FIRST_GUESS_OF_STEPS = 40
MAX_DELAY_S = 0.05

_COLUMNS = {
    "keyless": "(n INT, word VARCHAR(40))",
    "numbered": "(id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT, word VARCHAR(40), UNIQUE (word), KEY (n))",
    "packed": "(n INT, word VARCHAR(40))",
    "small": "(n INT, word VARCHAR(40))",
}


class Workload:
    """Tables in which a row that is loaded twice would stay, cut into many chunks and several engines."""

    def __init__(self, server: SqlServer, mode: str, folder: Path, rows: int = ROWS) -> None:
        self.server, self.database = server, f"soak_{uuid.uuid4().hex[:12]}"
        self.folder = folder / self.database
        self.folder.mkdir(parents=True)
        self.rows = [(n, f"word {n * 7919 % 100_003:06} of the table") for n in range(rows)]
        self.document: dict[str, Any] = {
            "tidb": server.settings(),
            "tikv-importer": {"backend": mode},
            "mydumper": {"data-source-dir": str(self.folder), "max-region-size": 6000, "batch-size": 25_000},
        }
        for table, columns in _COLUMNS.items():
            self.path(f"{table}-schema.sql").write_text(f"CREATE TABLE {table} {columns}")
            text = "n,word\n" + "".join(f"{n},{word}\n" for n, word in self._rows_of(table))
            if table == "packed":
                self.path("packed.csv.gz").write_bytes(gzip.compress(text.encode()))
            else:
                self.path(f"{table}.csv").write_text(text)

        # A table of so many files is not run as one step, and they need not be large for that.
        for table, number in product(_COLUMNS.keys() - {"small"}, range(MAX_FILES)):
            self.path(f"{table}.{number:03}.csv").write_text("n,word\n")

    def path(self, name: str) -> Path:
        return self.folder / f"{self.database}.{name}"

    def submit(self) -> "ImportJob":
        from lightning_web.jobs import models
        from lightning_web.jobs.scheduler import lifecycle

        return lifecycle.create(models.ImportJob(), build_settings(self.document))

    def check(self) -> None:
        """The tables are those of an undisturbed run, and nothing else of the job is beside them."""
        for table in _COLUMNS:
            found = self.server.query(f"SELECT n, word FROM {self.database}.{table} ORDER BY n")
            assert found == self._rows_of(table), (
                f"{table} has {len(found)} rows, and they are not the file's."
            )
        misnumbered = self.server.query(f"SELECT id, n FROM {self.database}.numbered WHERE id <> n + 1")
        assert not misnumbered, misnumbered[:5]
        tables = {name for (name,) in self.server.query(f"SHOW TABLES FROM {self.database}")}
        assert tables == set(_COLUMNS), tables

    def _rows_of(self, table: str) -> list[tuple[int, str]]:
        return self.rows[:10] if table == "small" else self.rows


class Soak:
    def __init__(self, fleet: Fleet, seed: int) -> None:
        self._fleet, self._random = fleet, random.Random(seed)
        self._workers: list[BaseProcess] = []
        self._step_counts: dict[str, int] = {}
        self.struck: Counter[str] = Counter()  # The kinds of step that were running at the kills.

    def with_workers(self, workload: Workload, most_kills: int) -> int:
        from lightning_web.jobs.scheduler import recovery
        from lightning_web.jobs.scheduler.worker import worker_name

        def kill() -> None:
            victim = self._workers.pop(self._random.randrange(2))
            self._fleet.kill(victim)
            name = worker_name(victim.pid or 0)
            cut_short = job.checkpoints.filter(worker=name, state="running")
            self.struck.update(cut_short.values_list("kind", flat=True))
            if self._random.random() < 0.8:  # As `serve` does. Otherwise its leases have to run out.
                recovery.requeue_steps_of(name, lambda _: None)
            self._workers.append(self._fleet.start_worker())

        self._workers = self._workers or [self._fleet.start_worker() for _ in range(2)]
        job = workload.submit()
        return self._harass(workload, job, most_kills, kill, is_over=lambda: not _fresh(job).is_active)

    def with_command(self, workload: Workload, most_kills: int) -> int:
        from lightning_web.jobs.models import ImportJob

        def kill() -> None:
            self._fleet.kill(runs[-1])
            if not _fresh(job).has_succeeded:
                self.struck.update(job.checkpoints.filter(state="running").values_list("kind", flat=True))
                runs.append(self._fleet.start_command(workload.document))
                wait_until(lambda: _fresh(job).revision > revisions[-1] or not runs[-1].is_alive())
                revisions.append(job.revision)

        runs, revisions = [self._fleet.start_command(workload.document)], [2]
        [job] = wait_until(ImportJob.objects.filter(source__contains=workload.database).all)
        return self._harass(workload, job, most_kills, kill, is_over=lambda: not runs[-1].is_alive())

    def _harass(
        self,
        workload: Workload,
        job: "ImportJob",
        most_kills: int,
        kill: Callable[[], None],
        is_over: Callable[[], bool],
    ) -> int:
        """Moments are drawn in finished steps, so they spread over the job however busy the machine is."""

        def has_reached(moment: int) -> bool:
            return is_over() or (job.has_running_steps() and done.count() >= moment)

        done, kills = job.checkpoints.filter(state="done"), 0
        steps = self._step_counts.get(job.mode, FIRST_GUESS_OF_STEPS)
        for moment in sorted(self._random.randrange(steps) for _ in range(most_kills)):
            wait_until(partial(has_reached, moment))
            sleep(self._random.uniform(0, MAX_DELAY_S))
            if is_over():
                break
            kill()
            kills += 1
        wait_until(is_over)
        assert _fresh(job).state == "succeeded", job.summary
        assert job.rows_imported == 3 * len(workload.rows) + 10, job.summary
        workload.check()
        self._step_counts[job.mode] = done.count()
        return kills


def _fresh(job: "ImportJob") -> "ImportJob":
    job.refresh_from_db()
    return job


def main() -> None:
    from tests.simulator.simulator import Simulator

    parser = argparse.ArgumentParser(prog="python -m dev.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="soak-") as name, throwaway_mariadb() as mariadb:
        os.environ.update(DJANGO_SETTINGS_MODULE="lightning_web.core_settings", LIGHTNING_WEB_HOME=name)
        django.setup()
        with open_fleet(Path(name)) as fleet, Simulator(arguments.seed) as simulator:
            soak, kills = Soak(fleet, arguments.seed), 0
            for number in count():
                mode, server = [("logical", mariadb), ("physical", simulator)][number % 2]
                runner = [soak.with_workers, soak.with_command][number // 2 % 2]
                most_kills = min(KILLS_PER_ROUND, arguments.kills - kills)
                kills += runner(Workload(server, mode, fleet.folder), most_kills)
                assert not simulator.leftovers(), simulator.leftovers()
                print(f"Round {number + 1} ({mode}, {runner.__name__}): {kills} kills so far.", flush=True)
                if kills == arguments.kills:
                    break
    print("No row was lost or doubled. Steps cut short:", dict(soak.struck.most_common()))


if __name__ == "__main__":
    main()
