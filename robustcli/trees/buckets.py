"""Sort each feature's values into at most 256 buckets, once per training set.

A feature with up to 256 distinct values gets a bucket for each, found by hashing. Any other is sorted and cut into
buckets of about equal size. Its histograms then only bound a split's worth, and `order` gives the rows to settle it.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import void

from robustcli.compiled import as_int, inner, instruction, kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.threads import in_threads

LANES = 8  # features stored side by side: one cache line of X, and enough independent additions to fill the CPU
MAX_BUCKETS = 256
_HASH_BITS = 12
_AHEAD = 16  # rows
_ROWS_PER_BUCKET = 16


class Buckets(NamedTuple):
    """Feature `f` of row `i` lies in bucket `codes[f // LANES, i, f % LANES]`. Equal values share a bucket."""

    X: Floats
    codes: Ints  # (n_groups, n_rows, LANES)
    sizes: Ints  # (n_features,): buckets in use
    smallest: Floats  # (n_features, width): each bucket's least value
    largest: Floats
    sorted_as: Ints  # (n_features,): a many-valued feature's row in the two arrays below; -1 for the others
    order: Ints  # (n_many_valued, n_rows): rows by rising value
    starts: Ints  # (n_many_valued, width + 1): where each bucket begins in `order`


def make_buckets(X: Floats, n_jobs: int | None = None) -> Buckets:
    """Bucket a finite table from `as_table`."""
    n_rows, n_features = X.shape
    width = min(n_rows, MAX_BUCKETS)
    codes = np.zeros((-(-n_features // LANES), n_rows, LANES), np.uint8)
    seen = np.full((n_features, width), np.inf)
    sizes = np.zeros(n_features, np.int64)
    in_threads(partial(_number_distinct, X, X.view(np.uint64), codes, seen, sizes), n_jobs)
    many_valued = np.flatnonzero(sizes > width)
    buckets = Buckets(
        X,
        codes,
        sizes,
        smallest=np.empty_like(seen),
        largest=np.empty_like(seen),
        sorted_as=np.full(n_features, -1),
        order=np.empty((len(many_valued), n_rows), np.uint32),
        starts=np.empty((len(many_valued), width + 1), np.int64),
    )
    if len(many_valued) < n_features:
        in_threads(partial(_renumber_by_value, buckets, seen, seen.argsort(axis=1)), n_jobs)
    step = max(LANES, 2**18 // n_rows)  # bounds the copies that sorting needs

    def sort(thread: int, n_threads: int) -> None:
        for first in range(thread * step, len(many_valued), n_threads * step):
            features = many_valued[first : first + step]
            columns = np.ascontiguousarray(X.T[features])
            _cut_evenly(buckets, features, first, columns, columns.argsort(axis=1))

    in_threads(sort, n_jobs)
    return buckets


@kernel
def _number_distinct(
    X: Floats, bits: Ints, codes: Ints, seen: Floats, sizes: Ints, thread: int, n_threads: int
) -> None:
    """Number each feature's values as they come, and count them in `sizes`, up to one more than fits."""
    table = np.empty((LANES, 2**_HASH_BITS), np.uint8)
    for group in range(len(codes) * thread // n_threads, len(codes) * (thread + 1) // n_threads):
        first = group * LANES
        lanes = min(LANES, X.shape[1] - first)
        table[:] = 0
        overflowed = 0
        for row in range(len(X)):
            _prefetch(X, min(row + _AHEAD, len(X) - 1) * X.shape[1] + first + lanes - 1)
            for lane in range(lanes):
                feature = np.uint64(first + lane)
                slot = (bits[row, feature] * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _HASH_BITS)
                code = table[lane, slot]
                if seen[feature, code] != X[row, feature] and sizes[feature] <= seen.shape[1]:
                    code = np.uint8(_look_up(table[lane], as_int(slot), seen[feature], sizes[feature], X[row, feature]))
                    if seen[feature, code] != X[row, feature]:
                        overflowed += 1
                        sizes[feature] += 1
                    elif code == sizes[feature]:
                        sizes[feature] += 1
                codes[group, row, lane] = code
            if overflowed == lanes:
                break


@instruction
def _prefetch(typing: Any, table: Any, place: Any) -> Any:
    """Ask for a cell that is needed soon. A wide table's rows lie too far apart for the CPU to foresee that."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(table)(context, builder, arguments[0]).data, [arguments[1]])
        address, whole = builder.bitcast(address, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, whole(0), whole(3), whole(1)])  # to read, into every cache, as data

    return void(table, place), generate


@inner
def _look_up(table: Ints, slot: int, seen: Floats, size: int, value: float) -> int:
    """Return the code of `value`, adding it if there is room. Code 0 marks an empty slot, so is never stored."""
    if size > 0 and seen[0] == value:
        return 0
    while table[slot] != 0:
        if seen[table[slot]] == value:
            return as_int(table[slot])
        slot = (slot + 1) % len(table)
    if size == len(seen):
        return 0
    table[slot] = size
    seen[size] = value
    return size


@kernel
def _renumber_by_value(buckets: Buckets, seen: Floats, by_value: Ints, thread: int, n_threads: int) -> None:
    rank = np.zeros((LANES, MAX_BUCKETS), np.uint8)
    for group in range(thread, len(buckets.codes), n_threads):
        for feature in range(group * LANES, min((group + 1) * LANES, len(seen))):
            for bucket in range(seen.shape[1]):
                code = by_value[feature, bucket]
                rank[feature % LANES, code] = bucket
                buckets.smallest[feature, bucket] = buckets.largest[feature, bucket] = seen[feature, code]
        codes = buckets.codes[group]
        for row in range(len(codes)):
            for lane in range(LANES):
                codes[row, lane] = rank[lane, codes[row, lane]]


@kernel
def _cut_evenly(buckets: Buckets, features: Ints, first: int, columns: Floats, by_value: Ints) -> None:
    n_rows = columns.shape[1]
    # A bucket closes only once it holds this many rows, so their number cannot pass the limit.
    share = max(_ROWS_PER_BUCKET, -(-n_rows // MAX_BUCKETS))
    for index in range(len(features)):
        feature, starts = features[index], buckets.starts[first + index]
        bucket = -1
        for position in range(n_rows):
            row = by_value[index, position]
            value = columns[index, row]
            if bucket < 0 or (position - starts[bucket] >= share and value != buckets.largest[feature, bucket]):
                bucket += 1
                starts[bucket] = position
                buckets.smallest[feature, bucket] = value
            buckets.largest[feature, bucket] = value
            buckets.codes[feature // LANES, row, feature % LANES] = bucket
            buckets.order[first + index, position] = row
        starts[bucket + 1] = n_rows
        buckets.sizes[feature] = bucket + 1
        buckets.sorted_as[feature] = first + index
