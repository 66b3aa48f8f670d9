"""Random ways to pass numbers: any shape, type, strides and sparse structure, good or bad."""

import ml_dtypes
import numpy as np
from scipy import sparse

import layouts

FLOATS = ["f2", ml_dtypes.bfloat16, "f4", "f4", "f8", "f8", "g"]
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
# Around the sizes of a register, a pack, a tile and a block.
LENGTHS = [1, 2, 3, 7, 8, 9, 16, 31, 63, 64, 65, 127, 160, 257, 513, 1025, 2049, 4099, 50_021]
POISONS = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 2, 1e4]


class Fuzzer:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def length(self, most):
        return self.pick([n for n in LENGTHS if n <= most])

    def shape(self, most):
        extents = []
        for _ in range(self.pick([0, 1, 1, 1, 1, 2, 2, 2, 3, 5])):
            extents.append(0 if self.chance(0.02) else self.length(most))
            most //= extents[-1] or 1
        return tuple(map(int, self.rng.permutation(extents)))

    def retyped(self, array, floats=FLOATS):
        options = list(floats)
        if np.all((array == np.round(array)) & (abs(array) < 128)):
            options += INTEGERS[:4] + INTEGERS[4:] * bool(np.all(array >= 0))
            options += ["?"] * 2 * bool(np.isin(array, [0, 1]).all())
        with np.errstate(all="ignore"):
            return np.asarray(array).astype(self.pick(options))

    def poisoned(self, array, probability=0.05, poisons=POISONS):
        if array.size == 0 or not self.chance(probability):
            return array
        array = np.array(array, float)
        array.flat[self.rng.integers(array.size)] = self.pick(poisons)
        return array

    def weights(self, shape):
        if self.chance(0.5):
            return None
        return self.retyped(self.poisoned(self.rng.choice(self.pick([[0, 1, 3], [0.5, 2]]), shape)))

    def laid_out(self, array):
        """The same numbers, often against a page that cannot be read."""
        if array is None or array.ndim == 0 or array.size == 0:
            return array
        if self.chance(0.5):
            array = layouts.fenced(self.pick([np.copy, np.asfortranarray])(array), self.chance(0.7))
            return array if self.chance(0.8) else np.flip(layouts.fenced(np.flip(array), True))
        is_native = array.dtype.kind in "biuf"
        return self.pick([x for x in layouts.ALL if is_native or x is not layouts.swapped])(array)

    def with_shared_items(self, array):
        """Other numbers from the same array, by strides that are 0 or that overlap."""
        items = np.ascontiguousarray(array).ravel()
        steps = self.rng.integers(0, 2, array.ndim) * array.itemsize
        return np.ndarray(array.shape, array.dtype, items.view("u1"), 0, tuple(steps))

    def compressed(self, X):
        """X with unsorted, repeated and zero entries, and with unused room after the last."""
        by_rows = self.chance(0.5)
        table = X if by_rows else X.T
        runs, indices = np.nonzero((table != 0) | (self.rng.random(table.shape) < 0.02))
        values = table[runs, indices]
        if self.chance(0.5):
            order = np.lexsort([self.rng.random(2 * len(runs)), np.tile(runs, 2)])
            runs, indices, values = (np.tile(x, 2)[order] for x in (runs, indices, values / 2))
        starts = np.searchsorted(runs, np.arange(len(table) + 1))
        spare = (0, self.pick([0, 0, 3]))
        matrix = (sparse.csr_array if by_rows else sparse.csc_array)(X.shape)
        matrix.data = self.laid_out(np.pad(values, spare, constant_values=1))
        matrix.indices = self.laid_out(np.pad(indices, spare).astype(self.pick(["i4", "i8"])))
        matrix.indptr = self.laid_out(starts.astype(self.pick(["i4", "i8"])))
        return matrix

    def malform(self, matrix):
        """Returns whether it could."""
        name = self.pick(["indices", "indptr"])
        part = np.array(getattr(matrix, name))
        used = matrix.indptr[-1] if name == "indices" else len(part)
        if used:
            part[self.rng.integers(used)] = self.pick([-1, -(2**31), 2**31 - 1])
            setattr(matrix, name, part)
        return bool(used)
