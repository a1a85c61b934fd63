"""Which bytes make a table's records and index entries.

record key   t | table or partition id | _r | handle
index key    t | table or partition id | _i | index id | values | handle, unless the entry is distinct

A handle is an integer, or the primary key's values where that key is clustered (a common handle). An index
value holds whatever its key lacks: the handle, the partition, and text that its sort key cannot restore.
"""

from dataclasses import dataclass

from importer.physical.codec import form_kernels as forms
from importer.physical.codec.program import Field, Part, Program, literal, row_form
from importer.physical.codec.table_info import IndexColumn, IndexInfo, TableInfo
from importer.target.collation import ignores_trailing_spaces, is_verbatim
from importer.target.table import ColumnType, Family, UniqueKey

LEAST_COMMON_HANDLE_BYTES = 9


@dataclass(frozen=True, eq=False)
class Stream:
    """The slots of one kind of pair: the table's records, or the entries of one index."""

    key: int
    value: int
    unique_key: UniqueKey | None


def table_prefix(physical_id: int) -> bytes:
    return b"t" + _ordered(physical_id)


def find_unique_key(info: TableInfo, key: bytes) -> UniqueKey:
    """The unique key that a record key or an index key enforces."""
    after_table = key[len(table_prefix(0)) :]
    indexes = (index for index in info.indexes if after_table.startswith(b"_i" + _ordered(index.id)))
    return info.unique_key(next(indexes, None))


def needs_restoring(column_type: ColumnType) -> bool:
    """Whether an index must hold the value beside its sort key."""
    if not column_type.is_text:
        return False
    if is_verbatim(column_type.collation):
        return ignores_trailing_spaces(column_type.collation) and column_type.family == Family.VARCHAR
    return True


class Layout:
    def __init__(self, info: TableInfo, program: Program, partition_slot: int) -> None:
        self._info, self._program, self._partition_slot = info, program, partition_slot
        self._columns = info.columns
        self._types = [column.type.describe() for column in self._columns]
        self._primary = self._prefixes(info.clustered_index)
        self._integer_handle = info.integer_handle
        self._handle = self._common_handle() if self._integer_handle is None else self._integer_handle

    def records(self) -> Stream:
        handle = Part(forms.SPAN if self._primary else forms.ORDERED, self._handle)
        key = self._program.join([*self._start(b"_r"), handle])
        fields = [
            Field(
                row_form(self._types[position]),
                position,
                column.id,
                lists_null=column.default is not None or column.origin_default is not None,
            )
            for position, column in enumerate(self._columns)
            if not column.is_virtual and not self._is_in_handle(position)
        ]
        return Stream(key, self._program.row(fields), self._info.unique_key(None))

    def entries(self, index: IndexInfo) -> Stream:
        start = self._start(b"_i" + _ordered(index.id), is_global=index.is_global)
        values = [self._key_part(part) for part in index.columns]
        handle = [Part(forms.SPAN if self._primary else forms.SIGNED, self._handle)]
        if not index.is_unique:
            key = self._program.join([*start, *values, *handle])
            return Stream(key, self._program.join(self._value(index, distinct=False)), None)
        distinct_by = [part.slot for part in values]
        key = self._program.join([*start, *values, *_only(forms.UNLESS_DISTINCT, handle)], distinct_by)
        value = _only(forms.IF_DISTINCT, self._value(index, distinct=True))
        value += _only(forms.UNLESS_DISTINCT, self._value(index, distinct=False))
        return Stream(key, self._program.join(value, distinct_by), self._info.unique_key(index))

    def _value(self, index: IndexInfo, *, distinct: bool) -> list[Part]:
        common_handle = [*literal(b"\x7f"), Part(forms.SIZED_SPAN, self._handle)]
        body = common_handle if distinct and self._primary else []
        if index.is_global:
            body += [*literal(b"\x7e"), Part(forms.ORDERED, self._partition_slot)]
        if self._primary and self._info.common_handle_version == 1:
            return [*literal(b"\x00\x7d\x01"), *body, *self._restored(self._restored_briefly(index))]
        body += self._restored(self._restored_whole(index))
        if distinct and not self._primary:
            handle = Part(forms.BIG_ENDIAN, self._handle)
            return [*literal(b"\x08"), *body, handle] if body else [handle]
        return [Part(forms.FILLED_SPAN, self._program.join(body))] if body else literal(b"0")

    def _restored(self, fields: list[Field]) -> list[Part]:
        return [Part(forms.SPAN, self._program.row(fields))] if fields else []

    def _restored_whole(self, index: IndexInfo) -> list[Field]:
        """All of the index's values, if any needs restoring."""
        prefixes = self._prefixes(index)
        if not any(map(self._needs_restoring, prefixes)):
            return []
        return [self._field(position, prefix) for position, prefix in prefixes.items()]

    def _restored_briefly(self, index: IndexInfo) -> list[Field]:
        """The values of the index and the primary key that need it; of verbatim ones, only the spaces."""
        prefixes = self._prefixes(index)
        for position, prefix in self._primary.items():
            other = prefixes.get(position, prefix)
            prefixes[position] = None if prefix is None or other is None else max(prefix, other)
        fields = []
        for position, prefix in prefixes.items():
            if not self._needs_restoring(position):
                continue
            field = self._field(position, prefix)
            if is_verbatim(self._types[position].collation):
                form = forms.SIGNED if position in self._primary else forms.UNSIGNED
                field = Field(form, self._program.trailing_spaces(field.slot), field.column_id)
            fields.append(field)
        return fields

    def _needs_restoring(self, position: int) -> bool:
        return needs_restoring(self._types[position]) and not self._columns[position].type.is_array

    def _field(self, position: int, prefix: int | None) -> Field:
        slot = self._program.prefix(position, self._types[position], prefix)
        return Field(row_form(self._types[position]), slot, self._columns[position].id)

    def _key_part(self, part: IndexColumn) -> Part:
        position = self._info.position(part)
        slot = self._program.prefix(position, self._types[position], part.prefix)
        return self._program.key_part(slot, self._types[position])

    def _common_handle(self) -> int:
        assert self._info.clustered_index
        parts = [self._key_part(part) for part in self._info.clustered_index.columns]
        # Only small decimals make a handle that is short, and their size is fixed.
        types = [self._types[position] for position in self._primary]
        if all(column_type.family == Family.DECIMAL for column_type in types):
            size = sum(3 + _digit_bytes(t.size - t.scale) + _digit_bytes(t.scale) for t in types)
            parts += literal(bytes(max(0, LEAST_COMMON_HANDLE_BYTES - size)))
        return self._program.join(parts)

    def _is_in_handle(self, position: int) -> bool:
        """Whether the handle holds all of the column, so that the record need not."""
        if position in self._primary:
            return self._primary[position] is None and not self._needs_restoring(position)
        return position == self._integer_handle

    def _start(self, tail: bytes, *, is_global: bool = False) -> list[Part]:
        if self._info.partitions and not is_global:
            return [*literal(b"t"), Part(forms.ORDERED, self._partition_slot), *literal(tail)]
        return literal(table_prefix(self._info.id) + tail)

    def _prefixes(self, index: IndexInfo | None) -> dict[int, int | None]:
        return {self._info.position(part): part.prefix for part in index.columns} if index else {}


def _only(when: int, parts: list[Part]) -> list[Part]:
    return [part._replace(when=when) for part in parts]


def _ordered(number: int) -> bytes:
    return (number + 2**63).to_bytes(8, "big")


def _digit_bytes(digits: int) -> int:
    return digits // 9 * 4 + (digits % 9 + 1) // 2
