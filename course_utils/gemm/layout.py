"""Lays a matmul's operands out as a kernel wants them."""

import functools

import torch

from .. import hardware
from ..cuda import Kernel, kernel_source, tensor_map
from ..cuda.launch.tensor_maps import encoded
from .ladder import Rung

CHUNK = 16  # bytes in the widest load
# Below this many multiply-adds, copying an operand to align its rows takes longer than the slow loads do.
_WORTH_ALIGNING = 2**22
_THREADS = 256
_LINE = 128  # bytes in a row of a TMA tile, and in one line of its swizzle
_TALLEST_COPY = 256  # rows that TMA moves at once


def laid_out(
    rung: Rung, a: torch.Tensor, b: torch.Tensor, *, for_speed: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """a and b, contiguous, and b the way round that the kernel reads it. Copies only what must move.

    Rows are aligned where the kernel demands it, or `for_speed` where it pays. Zeros may lengthen K.
    """
    if rung.dtype == torch.int8 and rung.b_shape == "KN":
        b = b.T
    a, b = a.contiguous(), b.contiguous()
    if rung.aligned or (for_speed and rung.tuned and a.shape[0] * b.numel() >= _WORTH_ALIGNING):
        return with_aligned_rows(a, rung.folds), with_aligned_rows(b, rung.folds)
    return a, b


def as_arguments(
    rung: Rung, a: torch.Tensor, b: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor] | tuple[bytes, bytes]:
    """What stands for laid-out a and b in a launch."""
    if not rung.hopper:
        return a, b
    (a_shape, a_tile), (b_shape, b_tile) = _mapped(rung, len(a), *b.shape)
    return tensor_map(a.view(a_shape), a_tile, _LINE), tensor_map(b.view(b_shape), b_tile, _LINE)


@functools.lru_cache(maxsize=4096)
def maps_at(rung: Rung, a: int, b: int, m: int, n: int, k: int, device: int) -> tuple[bytes, bytes]:
    """The bytes of `as_arguments`' maps, from GPU addresses. Making views would outlast a small matmul."""
    (a_shape, a_tile), (b_shape, b_tile) = _mapped(rung, m, n, k)
    return encoded(a, a_shape, 1, a_tile, _LINE, device), encoded(b, b_shape, 1, b_tile, _LINE, device)


def _mapped(rung: Rung, m: int, n: int, k: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """The shape and the tile that TMA is given for a, and those for b."""
    rows, cols, m, n = (size * rung.folds for size in (*rung.tile, m, n))
    if rung.early:  # as ring.cuh expects
        rows = min(rows, m or 1)
    piece = cols if cols <= _TALLEST_COPY else cols // 2
    return [((m, k // rung.folds), (rows, _LINE)), ((n, k // rung.folds), (piece, _LINE))]


def with_aligned_rows(x: torch.Tensor, parts: int = 1) -> torch.Tensor:
    """x itself if each of a row's equal parts is one or more whole, aligned chunks, or else a padded copy."""
    rows, k = x.shape
    if k and not k % (parts * CHUNK) and not x.data_ptr() % CHUNK:
        return x
    chunks = parts * max(1, -(-k // (parts * CHUNK)))
    padded = x.new_empty((rows, chunks * CHUNK))
    kernel = _align_rows(hardware.detect().arch if x.is_cuda else "sm_75")
    kernel.launch(-(-rows * chunks // _THREADS), _THREADS, x, padded, rows, k, chunks)
    return padded


def in_chunks(x: torch.Tensor, multiple: int = CHUNK // 2) -> torch.Tensor:
    """FP16 rows that are contiguous, aligned and a nonzero `multiple` long, padded if need be."""
    k = x.shape[-1]
    if k % multiple or not k:
        return torch.nn.functional.pad(x.detach(), (0, multiple - k % multiple)).contiguous()
    # A GPU aligns every allocation, and the simulator takes it that a CPU does too.
    address = x.data_ptr() if x.is_cuda else int(x.storage_offset()) * x.itemsize
    if address % CHUNK or not x.is_contiguous():
        return x.detach().clone(memory_format=torch.contiguous_format)
    return x


@functools.cache
def _align_rows(arch: str) -> Kernel:
    return Kernel(kernel_source("align_rows.cu"), "align_rows", arch)
