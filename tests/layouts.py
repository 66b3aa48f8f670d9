"""Ways to hold the same numbers in memory."""

import ctypes
import mmap

import numpy as np


def stepped(array):
    return np.repeat(array, 3, axis=-1)[..., ::3]


def padded(array):
    return np.pad(array, 1)[(slice(1, -1),) * array.ndim]


def reversed_view(array):
    return np.flip(np.flip(array).copy())


def rolled_axes(array):
    return np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def record_field(array):
    records = np.zeros(array.shape, [("flag", np.uint8), ("number", array.dtype)])
    records["number"] = array
    return records["number"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def fenced(array, at_end):
    """A copy whose start or end lies against a page that cannot be read."""
    page = mmap.PAGESIZE
    room = (array.nbytes // page + 1) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (room - array.nbytes) * at_end
    order = "F" if array.flags.fnc else "C"
    copy = np.ndarray(array.shape, array.dtype, memory, start, order=order)
    copy[...] = array
    return copy


WRITABLE = [
    np.copy,
    np.asfortranarray,
    stepped,
    padded,
    reversed_view,
    rolled_axes,
    swapped,
    unaligned,
    record_field,
]
ALL = [*WRITABLE, read_only]
