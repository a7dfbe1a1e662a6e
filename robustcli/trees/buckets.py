"""Sort each feature's values into at most 256 buckets, once per training set.

A feature with up to 256 distinct values gets a bucket for each, found by hashing. Any other is sorted and cut into
buckets of about equal size. Its histograms then only bound a split's worth, and `order` gives the rows to settle it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel, prefetch
from robustcli.model.arrays import Floats, Ints
from robustcli.threads import in_threads

LANES = 8  # features stored side by side: one cache line of X, and enough independent additions to fill the CPU
MAX_BUCKETS = 256
_HASH_BITS = 12
_AHEAD = 32  # rows
_ROWS_PER_BUCKET = 16
_CELLS_FOR_THREADS = 2**17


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
    n_jobs = n_jobs if X.size > _CELLS_FOR_THREADS else None
    width = min(n_rows, MAX_BUCKETS)
    codes = np.zeros((-(-n_features // LANES), n_rows, LANES), np.uint8)
    seen = np.full((n_features, width), np.inf)
    sizes = np.zeros(n_features, np.int64)
    in_threads(partial(_number_distinct, X, X.view(np.uint64), codes, seen, seen.view(np.uint64), sizes), n_jobs)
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
    step = max(1, 2**16 // n_rows)  # keeps the copies that sorting needs in the cache

    def sort(thread: int, n_threads: int) -> None:
        start, stop = (len(many_valued) * share // n_threads for share in (thread, thread + 1))
        for first in range(start, stop, step):
            features = many_valued[first : min(first + step, stop)]
            columns = np.ascontiguousarray(X.T[features])
            _cut_evenly(buckets, features, first, columns, columns.argsort(axis=1))

    in_threads(sort, n_jobs)
    return buckets


@kernel
def _number_distinct(
    X: Floats, bits: Ints, codes: Ints, seen: Floats, seen_bits: Ints, sizes: Ints, thread: int, n_threads: int
) -> None:
    """Number each feature's values as they come, and count them in `sizes`, up to one more than fits."""
    table = np.empty((LANES, 2**_HASH_BITS), np.uint8)
    for group in range(len(codes) * thread // n_threads, len(codes) * (thread + 1) // n_threads):
        first = group * LANES
        lanes = min(LANES, X.shape[1] - first)
        table[:] = 0
        overflowed = 0
        known, numbered = seen_bits[first:], codes[group]
        for row in range(np.uint64(len(X))):
            prefetch(X, (as_int(row) + _AHEAD) * X.shape[1] + first + lanes - 1)  # wide rows lie far apart
            cells, unknown = bits[row][first:], np.uint64(lanes < LANES)
            if not unknown:  # nearly every row has only values that sit in their first slots
                for lane in range(LANES):
                    numbered[row, lane] = code = table[lane, _slot(cells[lane])]
                    unknown |= known[lane, code] ^ cells[lane]
            for lane in range(lanes if unknown else 0):
                feature, slot = np.uint64(first + lane), _slot(cells[lane])
                code = table[lane, slot]
                if seen[feature, code] != X[row, feature] and sizes[feature] <= seen.shape[1]:
                    code = np.uint8(_look_up(table[lane], as_int(slot), seen[feature], sizes[feature], X[row, feature]))
                    if seen[feature, code] != X[row, feature]:
                        overflowed += 1
                        sizes[feature] += 1
                    elif code == sizes[feature]:
                        sizes[feature] += 1
                numbered[row, lane] = code
            if overflowed == lanes:
                break


@inner
def _slot(bits: np.uint64) -> np.uint64:
    return (bits * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _HASH_BITS)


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
    for group in range(thread, len(buckets.codes), n_threads):
        rank = np.zeros((LANES, MAX_BUCKETS), np.uint8)  # lanes past the last feature must stay in bucket 0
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
    codes = np.empty(n_rows, np.uint8)  # scattering into one compact column misses the cache less
    for index in range(len(features)):
        feature, starts, column, rows = features[index], buckets.starts[first + index], columns[index], by_value[index]
        bucket = start = 0
        while start < n_rows:
            stop = min(start + share, n_rows)
            while stop < n_rows and column[rows[stop]] == column[rows[stop - 1]]:
                stop += 1
            starts[bucket] = start
            buckets.smallest[feature, bucket], buckets.largest[feature, bucket] = (
                column[rows[start]],
                column[rows[stop - 1]],
            )
            for row in rows[start:stop]:
                codes[np.uint64(row)] = bucket
            bucket, start = bucket + 1, stop
        for row in range(n_rows):
            buckets.order[first + index, row], buckets.codes[feature // LANES, row, feature % LANES] = (
                rows[row],
                codes[row],
            )
        starts[bucket], buckets.sizes[feature], buckets.sorted_as[feature] = n_rows, bucket, first + index
