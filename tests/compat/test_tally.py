import pytest

from importer.steps.step import Phase
from lightning_web.compat.tally import StepGroup, TableTally
from lightning_web.jobs.models import TableImport


def group(phase, steps, finished, done_bytes=0, engines_to_open=0):
    return StepGroup(0, phase, steps, steps, finished, done_bytes, None, None, engines_to_open)


SCANNED, ENCODED = group(Phase.SCAN, 1, 1), group(Phase.ENCODE, 3, 3, 1400)


@pytest.mark.parametrize(
    ("groups", "encoded", "ingested"),
    [
        ([group(Phase.PREPARE, 1, 1)], 0, 0),
        ([group(Phase.SCAN, 1, 0), ENCODED], 2800, 0),
        ([SCANNED, group(Phase.ENCODE, 3, 2, 1000)], 2000, 0),
        ([SCANNED, ENCODED, group(Phase.INGEST, 3, 2, 700, engines_to_open=1)], 2800, 1400),
        ([SCANNED, ENCODED, group(Phase.INGEST, 3, 2, 700)], 3003, 1400),
        ([SCANNED, ENCODED, group(Phase.INGEST, 3, 3, 1399)], 3003, 3003),
    ],
)
def test_a_phase_is_whole_once_its_steps_are_done_although_their_shares_fall_short(groups, encoded, ingested):
    tally = TableTally(TableImport(source_bytes=3003), groups)
    assert [tally.source_bytes_through(phase) for phase in (Phase.ENCODE, Phase.INGEST)] == [
        encoded,
        ingested,
    ]
