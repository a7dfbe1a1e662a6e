"""Arithmetic on the rows inside a box, which has a bit for each row.

A word of bits is a mask for a vector of float32. numba does not find that, so these loops are written in LLVM.
Every lane is summed in order, so the results are the same on every CPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import void
from numba.core import cgutils

from robustcli.compiled import instruction

WORD = 32  # rows to a word of bits
_VECTOR = ir.VectorType(ir.FloatType(), WORD)


@instruction
def sum_inside(typing: Any, lanes: Any, members: Any, values: Any) -> Any:
    """Add each member's value to `lanes[row % WORD]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, cells = (_vectors(context, builder, signature, arguments, at) for at in (0, 2))
        total = cgutils.alloca_once_value(builder, builder.load(sums, align=4))
        with _each_word(context, builder, signature, arguments) as (word, inside):
            chosen = builder.select(inside, builder.load(builder.gep(cells, [word]), align=4), _VECTOR(None))
            builder.store(builder.fadd(builder.load(total), chosen), total)
        builder.store(builder.load(total), sums, align=4)

    return void(lanes, members, values), generate


@instruction
def add_by_side(typing: Any, target: Any, members: Any, scales: Any, inside: Any, outside: Any) -> Any:
    """Add one of two float32 to each row of `target`, times the row's scale unless `scales` is None."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, (high, low) = _vectors(context, builder, signature, arguments, 0), arguments[3:]
        high, low = _spread(builder, high), _spread(builder, low)
        with _each_word(context, builder, signature, arguments) as (word, is_inside):
            change, place = builder.select(is_inside, high, low), builder.gep(rows, [word])
            if scales != void:
                factors = builder.gep(_vectors(context, builder, signature, arguments, 2), [word])
                change = builder.fmul(builder.load(factors, align=4), change)
            builder.store(builder.fadd(builder.load(place, align=4), change), place, align=4)

    return void(target, members, scales, inside, outside), generate


@contextmanager
def _each_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[tuple[Any, Any]]:
    """Loop over the second argument's words, each with its index."""
    members = context.make_array(signature.args[1])(context, builder, arguments[1])
    with cgutils.for_range(builder, members.nitems) as loop:
        bits = builder.load(builder.gep(members.data, [loop.index]))
        yield loop.index, builder.bitcast(bits, ir.VectorType(ir.IntType(1), WORD))


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any, at: int) -> Any:
    array = context.make_array(signature.args[at])(context, builder, arguments[at])
    return builder.bitcast(array.data, _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORD)(None))
