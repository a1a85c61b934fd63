from importer.steps.step import Phase
from lightning_web.compat.tally import StepGroup, TableTally
from lightning_web.jobs.models import TableImport


def bytes_through_encoding(finished, done_bytes):
    group = StepGroup(0, Phase.ENCODE, 3, 3, finished, done_bytes, None, None)
    return TableTally(TableImport(source_bytes=3003), [group]).source_bytes_through(Phase.ENCODE)


def test_chunks_of_odd_sizes_add_up_to_the_whole_table():
    assert bytes_through_encoding(2, 2 * (1001 // 2)) == 2000
    assert bytes_through_encoding(3, 3 * (1001 // 2)) == 3003
