import gzip
import random

import pytest

from importer.steps.plan.sample import Sample


@pytest.mark.parametrize("mode", ["physical"])
@pytest.mark.parametrize("rows", [10, 2000, 40_000])
def test_a_packed_file_is_estimated_about_as_large_as_a_plain_one(bench, monkeypatch, rows):
    rng, estimates, take = random.Random(rows), [], Sample.take
    monkeypatch.setattr(Sample, "take", lambda sample: (take(sample), estimates.append(sample.estimate)))
    text = "id,v\n" + "".join(f"{10**6 + row},{rng.randbytes(100).hex()}\n" for row in range(rows))
    for suffix, content in ("csv", text), ("csv.gz", gzip.compress(text.encode(), 1)):
        bench.folder = bench.folder.with_name(suffix)
        bench.load("(id INT PRIMARY KEY, v TEXT)", content, suffix=suffix)
        bench.drop()
    plain, packed = (estimate.record_bytes for estimate in estimates)
    assert packed == pytest.approx(plain, rel=0.25)
