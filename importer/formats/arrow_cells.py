"""Arrow arrays as cells: text in its ordinary spelling, with a kind, for the casts to check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike
from pyarrow import types

from importer.errors import UnsupportedError
from importer.formats import arrow_kernels as kernels
from importer.formats.batch import Numbers
from importer.kernels.buffers import Arena
from importer.kernels.jit import Bytes, Words
from importer.kernels.spans import BYTES, NULL, NUMBER, TEXT

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LEAST_WITH_EXPONENT = 1e10  # Arrow spells floats from here on as 1e+10.


def _unchanged(values: Words) -> Words:
    return values


@dataclass(frozen=True)
class Spelling:
    """The choices that an array's type leaves open."""

    as_bytes: bool = True  # Binary values and UUIDs are bytes. Otherwise they are text.
    with_offset: bool = False  # Instants are always in UTC, and this makes them say so.
    rebase_days: Callable[[Words], Words] = _unchanged
    rebase_seconds: Callable[[Words], Words] = _unchanged


class Values(NamedTuple):
    """An array, and perhaps a twin with its timestamps in nanoseconds, modulo 2**64.

    No one Arrow type has both the range and the precision of a Parquet INT96.
    """

    array: pa.Array
    twin: pa.Array | None = None

    def apply(self, change: Callable[[pa.Array], pa.Array]) -> "Values":
        return Values(change(self.array), None if self.twin is None else change(self.twin))

    def field(self, index: int) -> "Values":
        return self.apply(lambda struct: struct.field(index))


@dataclass(frozen=True)
class Cells:
    """One field of a batch, to be filled."""

    arena: Arena
    spans: Words
    kinds: Bytes

    def fill(self, values: Values, spelling: Spelling) -> None:
        array = values.array
        if types.is_null(array.type) or not len(array):
            self.spans[:], self.kinds[:] = 0, NULL
        elif isinstance(array.type, pa.UuidType) and not spelling.as_bytes:
            self._put(str(value).encode() for value in array.to_pylist())
        elif isinstance(array, pa.ExtensionArray):
            self.fill(values.apply(lambda extended: extended.storage), spelling)
        elif types.is_dictionary(array.type):
            self._gather(array, spelling)
        elif types.is_nested(array.type):
            from importer.formats.arrow_json import as_json

            self._put(as_json(values, replace(spelling, as_bytes=False, with_offset=True)))
        else:
            self._spell(values, spelling)
        if not types.is_null(array.type):
            self._mark_nulls(array)

    def leave_unspelt(self, values: Values, spelling: Spelling) -> Numbers | None:
        """In place of `fill`. None for what is neither plain 64-bit numbers nor a few values repeated."""
        array, kind, dictionary = values.array, values.array.type, None
        if types.is_date32(kind):
            words, scale = spelling.rebase_days(as_words(array)), None
        elif types.is_signed_integer(kind) or (types.is_decimal(kind) and kind.byte_width <= 8):
            words, scale = as_words(array), kind.scale if types.is_decimal(kind) else 0
        elif types.is_dictionary(kind) and not array.null_count and (few := self._distinct(array, spelling)):
            words, scale, dictionary = as_words(array.indices), None, (few.spans, few.kinds)
        else:
            return None
        self._set_kind(TEXT if scale is None else NUMBER)
        self._mark_nulls(array)

        def spell(spans: Words, kinds: Bytes) -> None:
            Cells(self.arena, spans, kinds).fill(values, spelling)

        return Numbers(words, scale, bool(array.null_count), spell, dictionary)

    def texts(self) -> list[bytes]:
        return self.arena.read_all(self.spans)

    def _set_kind(self, kind: int) -> None:
        self.kinds.data[:] = bytes([kind]) * len(self.kinds)  # NumPy would give up the GIL for it.

    def _mark_nulls(self, array: pa.Array) -> None:
        if array.null_count:
            validity = np.frombuffer(array.buffers()[0], np.uint8)
            kernels.mark_absent(validity, array.offset, NULL, self.kinds, self.spans)

    def _spell(self, values: Values, spelling: Spelling) -> None:
        array, kind = values.array, values.array.type
        if types.is_integer(kind):
            signed = types.is_signed_integer(kind)
            self._integers(as_words(array, signed), signed)
        elif types.is_boolean(kind):
            bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
            self._integers(bits[array.offset : array.offset + len(array)].astype(np.int64), True)
        elif types.is_decimal(kind):
            self._decimals(array)
        elif types.is_floating(kind):
            self._floats(array)
        elif types.is_date32(kind):
            days = spelling.rebase_days(as_words(array))
            self._write(TEXT, kernels.MAX_TEMPORAL_BYTES, kernels.spell_dates, days)
        elif types.is_timestamp(kind):
            self._timestamps(values, spelling)
        elif types.is_time(kind) or types.is_duration(kind):
            ticks = (as_words(array), _TICKS_PER_SECOND[kind.unit])
            self._write(TEXT, kernels.MAX_TEMPORAL_BYTES, kernels.spell_durations, *ticks)
        elif is_text(kind) or is_binary(kind):
            self._strings(array, BYTES if is_binary(kind) and spelling.as_bytes else TEXT)
        else:
            raise UnsupportedError(f"Values of the type {kind} cannot be imported.")

    def _write(self, kind: int, most_bytes: int, spell: Callable[..., int], *arguments: object) -> None:
        out = self.arena.reserve(most_bytes * len(self.spans))
        self.arena.used = spell(*arguments, out, self.arena.used, self.spans)
        self._set_kind(kind)

    def _integers(self, words: Words, signed: bool) -> None:
        self._write(NUMBER, kernels.MAX_INTEGER_BYTES, kernels.spell_integers, words, signed)

    def _decimals(self, array: pa.Array) -> None:
        width, scale = max(1, array.type.byte_width // 8), array.type.scale
        words = as_words(array) if width == 1 else _slots(array, np.int64)
        self._write(NUMBER, 32 * width + scale + 8, kernels.spell_decimals, words, width, scale)

    def _floats(self, array: pa.Array) -> None:
        """The fewest digits that give the value back in its own width, so 0.1 stays 0.1."""
        numbers = _slots(array, f"f{array.type.byte_width}")
        if types.is_float16(array.type):
            self._put(str(number).encode() for number in numbers)
            self.kinds[:] = NUMBER
        else:
            self._strings(array.cast(pa.string()), NUMBER)
        self.kinds[~np.isfinite(numbers)] = TEXT  # Words, which no numeric column takes.
        if types.is_float64(array.type):
            # Integer columns with gaps often arrive as doubles, and should look as they did.
            large = np.flatnonzero((np.abs(numbers) >= _LEAST_WITH_EXPONENT) & (np.abs(numbers) <= 2**53))
            whole = large[numbers[large] % 1 == 0]
            respelt = new_cells(self.arena, len(whole))
            respelt._integers(numbers[whole].astype(np.int64), True)
            self.spans[whole] = respelt.spans

    def _timestamps(self, values: Values, spelling: Spelling) -> None:
        array, twin = values.array, values.twin
        ticks, per_second = as_words(array), _TICKS_PER_SECOND[array.type.unit]
        seconds = ticks // per_second
        nanoseconds = (ticks - seconds * per_second) * (10**9 // per_second)
        is_instant = array.type.tz is not None
        if twin is not None and twin.type != array.type:
            is_instant = True
            nanoseconds += np.clip(as_words(twin) - ticks * 1000, 0, 999)
        if is_instant:
            seconds = spelling.rebase_seconds(seconds)
        moments = (seconds, nanoseconds, is_instant and spelling.with_offset)
        self._write(TEXT, kernels.MAX_TEMPORAL_BYTES, kernels.spell_timestamps, *moments)

    def _strings(self, array: pa.Array, kind: int) -> None:
        if array.type not in (pa.string(), pa.binary()):
            array = array.cast(pa.large_binary())
        width = 8 if types.is_large_binary(array.type) else 4
        _, offsets_buffer, data = array.buffers()
        offsets = np.frombuffer(offsets_buffer, f"i{width}", len(array) + 1, array.offset * width)
        first, last = int(offsets[0]), int(offsets[-1])
        shift = self.arena.used - first
        if last > first:
            self.arena.append(memoryview(data).cast("B")[first:last])
        kernels.offsets_to_spans(offsets.view(np.uint8), width == 8, shift, self.spans)
        self._set_kind(kind)

    def _put(self, texts: Iterable[bytes]) -> None:
        self._strings(pa.array(texts, pa.large_binary(), size=len(self.spans)), TEXT)

    def _gather(self, array: pa.DictionaryArray, spelling: Spelling) -> None:
        """Spell each distinct value once, and let the rows share it."""
        if not (distinct := self._distinct(array, spelling)):
            self.fill(Values(array.dictionary_decode()), spelling)
            return
        indices = as_words(array.indices.fill_null(0) if array.null_count else array.indices)
        if not kernels.look_up_cells(indices, distinct.spans, distinct.kinds, self.spans, self.kinds):
            raise pa.ArrowInvalid("A dictionary index is out of range")

    def _distinct(self, array: pa.DictionaryArray, spelling: Spelling) -> "Cells | None":
        if not 0 < len(dictionary := array.dictionary) <= len(array):
            return None
        distinct = new_cells(self.arena, len(dictionary))
        distinct.fill(Values(dictionary), spelling)
        return distinct


def new_cells(arena: Arena, count: int) -> Cells:
    return Cells(arena, np.empty(count, np.int64), np.empty(count, np.uint8))


def is_text(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind)


def _slots(array: pa.Array, dtype: DTypeLike) -> Words:
    width = array.type.byte_width
    return np.frombuffer(array.buffers()[1], np.uint8, len(array) * width, array.offset * width).view(dtype)


def as_words(array: pa.Array, signed: bool = True) -> Words:
    width = array.type.byte_width
    return _slots(array, f"{'i' if signed or width == 8 else 'u'}{width}").astype(np.int64, copy=False)
