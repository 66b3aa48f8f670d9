"""Ways to hold the same numbers in memory."""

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
