"""DATE, DATETIME and TIMESTAMP."""

from functools import cached_property

from importer.kernels.jit import Words
from importer.target.table import Family
from importer.values.cast import INVALID, Cast, Value
from importer.values.cells import Cells
from importer.values.date_kernels import DMY, MAX_SPELT_BYTES, MDY, UNSTATED, YMD, DateRules, cast_dates
from importer.values.zones import find_zone

_ORDERS = {None: UNSTATED, "YMD": YMD, "DMY": DMY, "MDY": MDY}


class DateCast(Cast):
    @cached_property
    def _kernel_arguments(self) -> tuple[DateRules, Words, Words]:
        rules = DateRules(
            has_time=self.type.family != Family.DATE,
            is_timestamp=self.type.family == Family.TIMESTAMP,
            scale=self.type.scale,
            order=_ORDERS[self.rules.date_order],
            takes_zero=not self.rules.no_zero_date,
            takes_words=self.rules.guarded,
        )
        return rules, *find_zone(self.rules.time_zone).table

    def room_bytes(self, cells: Cells) -> int:
        return len(cells.spans) * MAX_SPELT_BYTES

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_dates(cells, to, *self._kernel_arguments)

    def zero(self) -> Value:
        return Value(b"0000-00-00", word=0)

    def read(self, text: bytes, kind: int) -> Value:
        return Value(b"", fault=INVALID._replace(bent=""))
