"""Measures what the scheduler spends on a chunk, with steps that do all their bookkeeping and no work.

    python -m dev.overhead --chunks 10000 --records postgres

One thread runs the job, so the time is also about how long each chunk keeps its job's row locked.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import django

from dev.fleet import open_fleet
from dev.mariadb import throwaway_mariadb
from dev.servers import throwaway_postgres
from importer.config import build_settings
from importer.formats.batch import Chunk
from importer.record import Record
from importer.sources.files import DataFile
from importer.steps.results import ChunkDone, Surveyed
from importer.steps.step import STEP_KINDS, Context, Phase, Progress, Receipt, Step, TableStep
from importer.steps.typed_rows import ChunkStep
from importer.target.table import TableName


class IdlePlan(Step[Surveyed]):
    phase: ClassVar[Phase] = Phase.PLAN
    result_type = Surveyed

    chunks: int

    def run(self, context: Context) -> Surveyed:
        context.add_tables([(TableName("shop", "orders"), self.chunks)])
        context.add(IdleScan(table=0, chunks=self.chunks), IdleVerify(table=0))
        return Surveyed(greatest_id=0)


class IdleScan(TableStep[Record]):
    phase: ClassVar[Phase] = Phase.SCAN

    chunks: int

    def run(self, context: Context) -> Record:
        file = DataFile(path="shop.orders.csv", size=self.chunks, format="csv")
        for at in range(self.chunks):
            chunk = Chunk(
                file=file, start=at, end=at + 1, first_row=at, first_line=at, rows=1, source_bytes=1
            )
            context.add(IdleChunk(table=0, part=0, chunk=chunk))
        return Record()


class IdleChunk(ChunkStep[ChunkDone]):
    phase: ClassVar[Phase] = Phase.LOAD
    result_type = ChunkDone

    def run(self, context: Context) -> ChunkDone:
        context.results(Surveyed)  # As a real one reads its table's plan.
        context.report(Progress(done_bytes=1, rows_read=1, rows_imported=1))
        return ChunkDone(rows=1)


class IdleVerify(TableStep[Record]):
    phase: ClassVar[Phase] = Phase.VERIFY

    def run(self, context: Context) -> Record:
        rows = sum(chunk.rows for chunk in context.results(ChunkDone, 0))
        context.settle(0, Receipt(mode="check", rows_read=rows, rows_imported=rows))
        return Record()


def measure(chunks: int) -> tuple[float, float]:
    """The seconds that it took, by the clock and of this process's CPU."""
    from lightning_web.jobs.models import ImportJob
    from lightning_web.jobs.scheduler import lifecycle
    from lightning_web.jobs.scheduler.core import load_core
    from lightning_web.jobs.scheduler.worker import Worker

    core = replace(
        load_core(print), first_step=lambda: IdlePlan(chunks=chunks), step_kind=STEP_KINDS.__getitem__
    )
    settings = build_settings({"mydumper": {"data-source-dir": "."}, "lightning": {"check-only": True}})
    job = lifecycle.create(ImportJob(), settings)
    began_s, began_cpu_s = time.monotonic(), time.process_time()
    Worker(core, lambda _: None, threads=1).work_on(job.pk)
    took = time.monotonic() - began_s, time.process_time() - began_cpu_s
    job.refresh_from_db()
    assert job.rows_imported == chunks and job.has_succeeded, job.summary
    return took


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dev.overhead", description=__doc__)
    parser.add_argument("--chunks", type=int, default=10_000)
    parser.add_argument("--records", choices=["sqlite", "postgres", "mariadb"], default="sqlite")
    arguments, url = parser.parse_args(), ""
    with tempfile.TemporaryDirectory(prefix="overhead-") as name, ExitStack() as stack:
        os.environ.update(DJANGO_SETTINGS_MODULE="lightning_web.core_settings", LIGHTNING_WEB_HOME=name)
        django.setup()
        if arguments.records == "postgres":
            url = stack.enter_context(throwaway_postgres()).url
        elif arguments.records == "mariadb":
            url = stack.enter_context(throwaway_mariadb()).new_database_url("records")
        with open_fleet(Path(name), url):
            clock_ms, cpu_ms = (1000 * took_s / arguments.chunks for took_s in measure(arguments.chunks))
    print(f"{arguments.records}: {clock_ms:.2f} ms for each chunk, with {cpu_ms:.2f} ms of the worker's CPU.")


if __name__ == "__main__":
    main()
