"""Machine operations that Numba does not offer: unaligned words, vectors and unsigned arithmetic.

They are written in LLVM's portable instructions, for little-endian processors. Those that touch memory
check their whole range when NUMBA_BOUNDSCHECK=1, as Numba then does for plain indexing.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from importer.kernels.cache import BOUNDS_CHECKED
from importer.kernels.jit import Bytes

VECTOR_BYTES = 32

_BYTE, _WORD, _DOUBLE_WORD = ir.IntType(8), ir.IntType(64), ir.IntType(128)
_VECTOR = ir.VectorType(_BYTE, VECTOR_BYTES)


class _Memory:
    """A byte array, as the code generators below see it."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self._context, self._builder = context, builder
        self._array = context.make_array(array_type)(context, builder, value)

    def range(self, at: Any, size: Any) -> Any:
        builder, length = self._builder, self._array.nitems
        if BOUNDS_CHECKED:
            starts_outside = builder.icmp_unsigned(">", at, length)
            ends_outside = builder.icmp_unsigned(">", size, builder.sub(length, at))
            with builder.if_then(builder.or_(starts_outside, ends_outside), likely=False):
                self._context.call_conv.return_user_exc(builder, IndexError, ("raw access out of bounds",))
        return builder.gep(self._array.data, [at])

    def load(self, at: Any, kind: Any, size: int) -> Any:
        pointer = self._builder.bitcast(self.range(at, _WORD(size)), kind.as_pointer())
        return self._builder.load(pointer, align=1)

    def store(self, at: Any, value: Any, size: int) -> None:
        pointer = self._builder.bitcast(self.range(at, _WORD(size)), value.type.as_pointer())
        self._builder.store(value, pointer, align=1)


def _operation(emit: Callable[..., Any], returns: Any = types.int64) -> Any:
    """Make `emit(builder, *arguments)` callable from kernels. It gets 64-bit numbers and _Memory arrays."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        arguments = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True):
            if isinstance(kind, types.Array):
                arguments.append(_Memory(context, builder, kind, value))
            else:
                wide = types.float64 if isinstance(kind, types.Float) else types.int64
                arguments.append(context.cast(builder, value, kind, wide))
        result = emit(builder, *arguments)
        return context.get_dummy_value() if returns is types.void else result

    def operation(typing_context: Any, *arguments: Any) -> Any:
        return returns(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(operation)


def _loader(size: int) -> Callable[[Bytes, int], int]:
    def emit(builder: Any, data: _Memory, at: Any) -> Any:
        return builder.zext(data.load(at, ir.IntType(8 * size), size), _WORD)

    return cast("Callable[[Bytes, int], int]", _operation(emit))


def _storer(size: int) -> Callable[[Bytes, int, int], None]:
    def emit(builder: Any, data: _Memory, at: Any, value: Any) -> None:
        data.store(at, builder.trunc(value, ir.IntType(8 * size)), size)

    return cast("Callable[[Bytes, int, int], None]", _operation(emit, types.void))


def _splat(builder: Any, byte: Any) -> Any:
    lane = ir.IntType(32)
    first = builder.insert_element(_VECTOR(ir.Undefined), builder.trunc(byte, _BYTE), lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(lane, VECTOR_BYTES)([0] * VECTOR_BYTES))


def _matcher(comparison: str) -> Callable[[Bytes, int, int], int]:
    def emit(builder: Any, data: _Memory, at: Any, byte: Any) -> Any:
        lanes = builder.icmp_unsigned(comparison, data.load(at, _VECTOR, VECTOR_BYTES), _splat(builder, byte))
        return builder.zext(builder.bitcast(lanes, ir.IntType(VECTOR_BYTES)), _WORD)

    return cast("Callable[[Bytes, int, int], int]", _operation(emit))


def _move(builder: Any, out: _Memory, to: Any, data: _Memory, at: Any, size: Any) -> None:
    cgutils.raw_memmove(builder, out.range(to, size), data.range(at, size), size, 1)


def _copy_vector(builder: Any, out: _Memory, to: Any, data: _Memory, at: Any) -> None:
    out.store(to, data.load(at, _VECTOR, VECTOR_BYTES), VECTOR_BYTES)


def _xor_vector(builder: Any, out: _Memory, to: Any, data: _Memory, at: Any) -> None:
    both = builder.xor(out.load(to, _VECTOR, VECTOR_BYTES), data.load(at, _VECTOR, VECTOR_BYTES))
    out.store(to, both, VECTOR_BYTES)


def _prefetch(builder: Any, data: _Memory, at: Any) -> None:
    pointer, flag = data.range(at, _WORD(1)), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, flag(0), flag(3), flag(1)])  # To read, into every cache, as data.


def _multiply_high(builder: Any, left: Any, right: Any) -> Any:
    product = builder.mul(builder.zext(left, _DOUBLE_WORD), builder.zext(right, _DOUBLE_WORD))
    return builder.trunc(builder.lshr(product, _DOUBLE_WORD(64)), _WORD)


# (data, at), little-endian and zero-extended. Plain indexing gives an unsigned byte, which Numba turns into
# a float in some mixed arithmetic, and tests every index for being negative: hot loops use load8 and store8.
load8, load16, load32, load64 = _loader(1), _loader(2), _loader(4), _loader(8)
# (data, at, value)
store8, store16, store32, store64 = _storer(1), _storer(2), _storer(4), _storer(8)

# (data, at, byte): bit i tells whether data[at + i] compares so with the byte, for VECTOR_BYTES bytes.
bytes_equal, bytes_below, bytes_above = _matcher("=="), _matcher("<"), _matcher(">")

# (out, to, data, at[, size])
move_bytes: Callable[[Bytes, int, Bytes, int, int], None] = _operation(_move, types.void)
copy_vector: Callable[[Bytes, int, Bytes, int], None] = _operation(_copy_vector, types.void)
xor_vector: Callable[[Bytes, int, Bytes, int], None] = _operation(_xor_vector, types.void)
prefetch: Callable[[Bytes, int], None] = _operation(_prefetch, types.void)

byte_swap: Callable[[int], int] = _operation(lambda builder, word: builder.bswap(word))
trailing_zeros: Callable[[int], int] = _operation(lambda builder, word: builder.cttz(word, cgutils.false_bit))
leading_zeros: Callable[[int], int] = _operation(lambda builder, word: builder.ctlz(word, cgutils.false_bit))
count_ones: Callable[[int], int] = _operation(lambda builder, word: builder.ctpop(word))

# These read their arguments as unsigned. Numba's own `+` and `*` let LLVM assume that nothing overflows.
shift_right: Callable[[int, int], int] = _operation(lambda builder, word, bits: builder.lshr(word, bits))
wrapping_add: Callable[[int, int], int] = _operation(lambda builder, left, right: builder.add(left, right))
wrapping_multiply: Callable[[int, int], int] = _operation(
    lambda builder, left, right: builder.mul(left, right)
)
multiply_high: Callable[[int, int], int] = _operation(_multiply_high)
divide: Callable[[int, int], int] = _operation(lambda builder, left, right: builder.udiv(left, right))
is_below: Callable[[int, int], bool] = _operation(
    lambda builder, left, right: builder.icmp_unsigned("<", left, right), types.boolean
)

double_bits: Callable[[float], int] = _operation(lambda builder, value: builder.bitcast(value, _WORD))
bits_double: Callable[[int], float] = _operation(
    lambda builder, word: builder.bitcast(word, ir.DoubleType()), types.float64
)
