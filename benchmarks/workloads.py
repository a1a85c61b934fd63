"""The workloads by name."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import awkward, formats
from benchmarks.sources import events, lineitem, many_tables, sysbench


@dataclass(frozen=True)
class Workload:
    write: Callable[[Path, float], None]
    lightning_units: float | None = None  # TiDB Lightning 8.5.3's CPU in physical mode, at scale 1.
    is_remote: bool = False


WORKLOADS = {
    "sysbench-csv": Workload(sysbench, 3.1),
    "sysbench-sql": Workload(partial(sysbench, suffix="sql"), 3.2),
    "sysbench-one-file": Workload(partial(sysbench, files=1), 3.6),
    "lineitem-csv": Workload(lineitem, 3.2),
    "lineitem-parquet": Workload(partial(lineitem, suffix="parquet"), 5.1),
    "events-gz": Workload(events, 3.9),
    "many-tables": Workload(many_tables, 2.2),
    "events-csv": Workload(partial(events, suffix="csv")),
    "events-zstd": Workload(partial(formats.compressed_events, suffix="zst")),
    "events-snappy": Workload(partial(formats.compressed_events, suffix="snappy")),
    "events-jsonl": Workload(formats.events_as_json_lines),
    "json-lines": Workload(formats.json_lines),
    "sheets": Workload(formats.sheets),
    "wide": Workload(awkward.wide),
    "mostly-null": Workload(partial(awkward.wide, filled=0.1)),
    "large-values": Workload(awkward.large_values),
    "chinese": Workload(awkward.chinese),
    "eight-indexes": Workload(awkward.eight_indexes),
    "reverse-order": Workload(awkward.reverse_order),
    "random-order": Workload(awkward.random_order),
    "partitions": Workload(awkward.partitions),
    "generated": Workload(awkward.generated),
    "escapes": Workload(awkward.escapes),
    "tiny-files": Workload(awkward.tiny_files),
    "tiny-s3": Workload(awkward.tiny_files, is_remote=True),
    "slow-s3": Workload(sysbench, is_remote=True),
}


def prepare(root, name, scale):
    """The workload's folder, which is written once and kept."""
    folder = root / f"{name}-{scale:g}"
    if not folder.exists():
        root.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=root))
        with ProcessPoolExecutor(1) as pool:  # Our own peak memory would count as that of our children.
            pool.submit(WORKLOADS[name].write, draft, scale).result()
        draft.rename(folder)
    return folder
