"""The memory limit: bare loops that move a job's bytes into a reused buffer. The fastest counts."""

import functools

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

LINE = 64


@intrinsic
def stream_line(_, to, at, line):
    """Stores a cache line past the cache, which Numba has no way to ask for."""

    def generate(context, builder, signature, arguments):
        (to_type, _, _), (array, index, items) = signature.args, arguments
        vector_type = ir.VectorType(items.type.element, items.type.count)
        vector = ir.Constant(vector_type, None)
        for k in range(vector_type.count):
            item = builder.extract_value(items, k)
            vector = builder.insert_element(vector, item, ir.IntType(32)(k))
        start = builder.gep(context.make_array(to_type)(context, builder, array).data, [index])
        store = builder.store(vector, builder.bitcast(start, vector_type.as_pointer()), align=LINE)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return numba.void(to, at, line), generate


@functools.cache
def bare_loop(parallel, streams, weighted, dtype):
    cast, width = dtype.type, LINE // dtype.itemsize

    @numba.njit(inline="always")
    def item(y, z, w, i):
        return cast(y[i]) + z[i] + w[i] if weighted else cast(y[i]) + z[i]

    @numba.njit(parallel=parallel)
    def plain(y, z, w, out):
        for i in numba.prange(len(z)):
            out[i] = item(y, z, w, i)

    @numba.njit(inline="always")
    def four(y, z, w, i):
        one = numba.uint64(1)
        j, k, m = i + one, i + one + one, i + one + one + one
        return item(y, z, w, i), item(y, z, w, j), item(y, z, w, k), item(y, z, w, m)

    @numba.njit(inline="always")
    def eight(y, z, w, i):
        return four(y, z, w, i) + four(y, z, w, i + numba.uint64(4))

    @numba.njit(inline="always")
    def sixteen(y, z, w, i):
        return eight(y, z, w, i) + eight(y, z, w, i + numba.uint64(8))

    line = eight if width == 8 else sixteen

    @numba.njit
    def stream_range(y, z, w, out, first, last):
        for k in range(first, last):
            at = numba.uint64(k * width)
            stream_line(out, at, line(y, z, w, at))

    @numba.njit(parallel=parallel)
    def streamed(y, z, w, out):
        lines = len(z) // width
        for part in numba.prange(64):
            stream_range(y, z, w, out, lines * part // 64, lines * (part + 1) // 64)

    return streamed if streams else plain


def bare_writes(y, z, w=None):
    """Calls that read these vectors and write one like `z`, by (parallel, streams)."""
    memory = np.zeros(len(z) + LINE, z.dtype)
    out = memory[-memory.ctypes.data % LINE // z.itemsize :][: len(z)]
    return {
        (parallel, streams): functools.partial(
            bare_loop(parallel, streams, w is not None, z.dtype), y, z, z if w is None else w, out
        )
        for parallel in (False, True)
        for streams in (False, True)
        if z.nbytes > 1 << 20 or not streams
    }


@functools.cache
def bare_read(parallel):
    @numba.njit(parallel=parallel, fastmath=True)
    def loop(a, b):
        total = a[0]
        for i in numba.prange(len(a)):
            total += a[i] + b[i]
        return total

    return loop
