"""Tensor maps: the 128 bytes that describe a tensor and its tiles to Hopper's TMA unit."""

import ctypes
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

from ...errors import InputError, InputTypeError
from ..errors import LaunchError
from .driver import library

_SIZE, _MAX_RANK, _MAX_TILE = 128, 5, 256
# From the driver's enums, in cuda.h. TMA only moves elements, so an unsigned type of their size will do.
_TYPES, _SWIZZLES = {1: 0, 2: 1, 4: 2, 8: 4}, {0: 0, 32: 1, 64: 2, 128: 3}
_NO_INTERLEAVE, _L2_PROMOTION_128B, _FILL_ZEROS = 0, 2, 0
_INVALID_CONTEXT = 201


class TensorMap(bytes):
    """The driver's bytes, and what they were made from. For a CPU tensor the bytes are zeros."""

    tensor: Any
    tile: tuple[int, ...]
    swizzle: int


def tensor_map(tensor: Any, tile: Sequence[int], swizzle: int = 0) -> bytes:
    """The argument for a `CUtensorMap` parameter: a contiguous tensor, cut into tiles of shape `tile`.

    `swizzle` is 0, 32, 64 or 128 bytes. As in CUDA, the kernel gives a tile's coordinates innermost first.
    """
    import torch

    if not isinstance(tensor, torch.Tensor) or not tensor.is_contiguous():
        raise InputTypeError("A tensor map needs a contiguous PyTorch tensor.")
    address = tensor.data_ptr() if tensor.is_cuda else tensor.storage_offset() * tensor.itemsize
    tile = tuple(tile)
    made = TensorMap(encoded(address, tensor.shape, tensor.itemsize, tile, swizzle, tensor.get_device()))
    made.tensor, made.tile, made.swizzle = tensor, tile, swizzle
    return made


def _check(address: int, shape: tuple[int, ...], itemsize: int, tile: tuple[int, ...], swizzle: int) -> None:
    if not 0 < len(shape) <= _MAX_RANK or len(tile) != len(shape) or itemsize not in _TYPES:
        raise InputError(
            f"A tensor map takes 1 to {_MAX_RANK} dimensions of real numbers, and a tile with as many. "
            f"These have shapes {tuple(shape)} and {tile}."
        )
    if not all(type(size) is int and 0 < size <= _MAX_TILE for size in tile):
        raise InputError(f"The tile is {tile}, but each side must be a whole number from 1 to {_MAX_TILE}.")
    row, tile_row = shape[-1] * itemsize, tile[-1] * itemsize
    if (address | row | tile_row) % 16:
        raise InputError(
            f"TMA moves aligned pieces of 16 bytes, but the tensor starts {address % 16} bytes into one, its "
            f"rows have {row:,} bytes and the tile's {tile_row}."
        )
    if swizzle not in _SWIZZLES or swizzle not in (0, tile_row):
        raise InputError(
            f"swizzle is {swizzle!r}. Give 0, or the length of the tile's rows if that is 32, 64 or 128 "
            f"bytes. They have {tile_row}."
        )


# A map holds an address and a shape but no values, so it stays right when the memory is reused.
@functools.lru_cache(maxsize=4096)
def encoded(
    address: int, shape: tuple[int, ...], itemsize: int, tile: tuple[int, ...], swizzle: int, device: int
) -> bytes:
    _check(address, shape, itemsize, tile, swizzle)
    if device < 0 or 0 in shape:  # the driver refuses an empty tensor, of which no tile will be asked
        return bytes(_SIZE)
    rank, room = len(shape), ctypes.create_string_buffer(2 * _SIZE)
    aligned = -(-ctypes.addressof(room) // _SIZE) * _SIZE
    longs, ints = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
    strides = [itemsize * math.prod(shape[-inner:]) for inner in range(1, rank)]
    whole = _TYPES[itemsize], rank, ctypes.c_void_p(address), longs(*shape[::-1]), longs(*strides)
    manner = _NO_INTERLEAVE, _SWIZZLES[swizzle], _L2_PROMOTION_128B, _FILL_ZEROS
    arguments = ctypes.c_void_p(aligned), *whole, ints(*tile[::-1]), ints(*[1] * rank), *manner
    status = library().cuTensorMapEncodeTiled(*arguments)
    if status == _INVALID_CONTEXT:  # a new thread has no context until it asks the GPU for something
        sys.modules["torch"].cuda.synchronize(device)
        status = library().cuTensorMapEncodeTiled(*arguments)
    if status:
        raise LaunchError(f"The driver refused a tensor map of shape {tuple(shape)}, with error {status}.")
    return ctypes.string_at(aligned, _SIZE)
