"""The service under load, on loopback: `python -m benchmarks.api`.

It starts a throwaway MariaDB and `lightning-web serve` with its defaults, SQLite and the folder broker.
"""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import httpx

from benchmarks.service import serving
from dev.mariadb import SqlServer, throwaway_mariadb

ROWS = 1000  # Of a small job.
READERS = 20


class Bench:
    def __init__(self, client: httpx.Client, target: SqlServer, folder: Path) -> None:
        self._client, self._target, self._folder = client, target, folder
        address = {name: getattr(target, name) for name in ("host", "port", "user", "password")}
        client.post("connections/", json={"name": "bench", **address}).raise_for_status()

    def write_source(self, table: str) -> str:
        folder = self._folder / table
        folder.mkdir()
        definition = (
            f"CREATE TABLE {table} (id INT PRIMARY KEY, price DECIMAL(8,2), day DATE, note VARCHAR(40))"
        )
        rows = "".join(f"{number},{number}.50,2025-02-03,note {number}\n" for number in range(ROWS))
        (folder / f"bench.{table}-schema.sql").write_text(definition)
        (folder / f"bench.{table}.csv").write_text(f"id,price,day,note\n{rows}")
        return table

    def run_job(self, table: str) -> float:
        """Seconds from the submission to the reply that reports its success."""
        began_s, body = time.perf_counter(), {"connection": "bench", "path": str(self._folder / table)}
        job = self._client.post("jobs/?wait=60", json=body).raise_for_status().json()
        while job["is_active"]:
            time.sleep(0.5)
            job = self._client.get(job["url"], params={"wait": 60}).raise_for_status().json()
        took_s = time.perf_counter() - began_s
        count_rows = f"SELECT COUNT(*) FROM bench.{table}"
        if job["state"] != "succeeded" or self._target.query(count_rows) != [(ROWS,)]:
            sys.exit(f"{table}: {job['summary']}")
        return took_s

    def read_status(self, rate: int, seconds: int) -> list[float]:
        """Each read is timed from when it was due, so a server that falls behind cannot hide it."""
        url, headers = self._client.base_url, {"Authorization": self._client.headers["Authorization"]}
        began_s, turns, lock = time.perf_counter() + 0.2, iter(range(rate * seconds)), threading.Lock()

        def next_turn() -> int | None:
            with lock:
                return next(turns, None)

        def read(_: int) -> list[float]:
            latencies_s = []
            with closing(HTTPConnection(url.host, url.port)) as connection:  # Far cheaper than httpx.
                for turn in iter(next_turn, None):
                    due_s = began_s + turn / rate
                    time.sleep(max(0, due_s - time.perf_counter()))
                    connection.request("GET", "/api/v1/jobs/1/", headers=headers)
                    response = connection.getresponse()
                    if b"succeeded" not in response.read():
                        sys.exit(f"A read was answered with status {response.status}.")
                    latencies_s.append(time.perf_counter() - due_s)
            return latencies_s

        with ThreadPoolExecutor(READERS) as pool:
            return [latency_s for each in pool.map(read, range(READERS)) for latency_s in each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=200, help="status reads a second")
    parser.add_argument("--seconds", type=int, default=10, help="of reading")
    parser.add_argument("--jobs", type=int, default=50, help="to submit at once")
    options = parser.parse_args()
    print(f"{os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f} before the start")
    with (
        tempfile.TemporaryDirectory() as folder,
        throwaway_mariadb() as target,
        serving(Path(folder, "home")) as (_, client),
    ):
        bench = Bench(client, target, Path(folder))
        first_s, *later_s = (bench.run_job(bench.write_source(f"small{number}")) for number in range(6))
        print(f"A job of {ROWS:,} rows: {first_s:.2f} s at first, then {statistics.median(later_s):.2f} s")
        percentiles_s = statistics.quantiles(bench.read_status(options.rate, options.seconds), n=100)
        median_ms, p99_ms = 1000 * percentiles_s[49], 1000 * percentiles_s[98]
        print(f"{options.rate} reads a second: median {median_ms:.1f} ms, 99th percentile {p99_ms:.1f} ms")
        tables = [bench.write_source(f"many{number}") for number in range(options.jobs)]
        with ThreadPoolExecutor(options.jobs) as pool:
            print(f"{options.jobs} jobs at once: all done in {max(pool.map(bench.run_job, tables)):.1f} s")


if __name__ == "__main__":
    main()
