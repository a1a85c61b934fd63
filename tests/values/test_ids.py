from random import Random

import pytest

from importer.kernels.spans import DEFAULT
from importer.target.table import Column, ColumnType, Family
from importer.values.caster import Caster
from importer.values.ids import IdColumn
from tests.values.support import fold_case, make_rows, rules


@pytest.mark.parametrize("counter_bits", [64, 58, 17])
@pytest.mark.parametrize("unsigned", [False, True])
def test_missing_ids_and_the_greatest_counter_are_found(unsigned, counter_bits):
    chance, ids = Random(counter_bits), IdColumn(0, counter_bits)
    column = Column("id", ColumnType(Family.INTEGER, 8, unsigned=unsigned), auto_increment=True)
    for count in range(1, 90):
        numbers = [chance.randrange(2**64) - (0 if unsigned else 2**63) for _ in range(3)]
        values = chance.choices([None, ..., 0, 1, *numbers], k=count)
        cells = [
            (b"9", DEFAULT) if value is ... else value if value is None else str(value) for value in values
        ]
        rows = make_rows([column], [[cell] for cell in cells])
        ids.forget_nulls(rows)
        Caster(rows.table, fold_case, stored_forms=True).cast(rows, rules(), [0])
        for keeps_zero, absent in [(True, (None, ...)), (False, (None, ..., 0))]:
            expected = [row for row, value in enumerate(values) if value in absent]
            assert ids.missing(rows, keeps_zero=keeps_zero).tolist() == expected
        counters = [value % 2**counter_bits for value in values if isinstance(value, int) and value > 0]
        assert ids.greatest(rows) == max(counters, default=0)
