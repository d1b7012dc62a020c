"""INT8 matmuls on tensors: the ladder's kernels behind two plain functions."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .. import hardware
from ..cuda import unchecked_launcher
from ..errors import InputError
from .choice import fastest
from .ladder import C_TYPES, SIMULATED_SMS, Rung, arch_for, find, loaded
from .layout import as_arguments, laid_out, maps_at
from .operands import Scale, check_matrices, check_scale, check_vector
from .reference import dequantize, int8_reference

_FLOATS = [dtype for dtype in C_TYPES if dtype.is_floating_point]


def int8(
    a: torch.Tensor, b: torch.Tensor, scale: Scale | None = None, *, kernel: str | None = None
) -> torch.Tensor:
    """a @ b.T for int8 a (M, K) and b (N, K), as nn.Linear stores its weights.

    With no scale the result is the exact int32 sums. With one it is int8, equal bit for bit to
    clamp(round_half_even(float32(sum) * float32(scale)), -128, 127).

    `kernel` is one of `int8_kernels(arch)`; on CPU tensors it is simulated. Left out, it is the fastest
    kernel for the GPU and the shape, or the exact reference where no kernel can be launched.
    """
    m, n, k = check_matrices(a, b)
    scale = None if scale is None else check_scale(scale)
    rung = _choose(kernel, a.is_cuda, m, n, k)
    if rung is None:
        return int8_reference(a, b, scale)
    if scale is None:
        return run(rung, a, b, a.new_empty((m, n), dtype=torch.int32), 1.0)
    return run(rung, a, b, a.new_empty((m, n)), scale)


def int8_linear(
    a: torch.Tensor,
    b: torch.Tensor,
    row_scale: Scale,
    col_scale: Scale,
    bias: torch.Tensor | None = None,
    *,
    out_dtype: torch.dtype,
    kernel: str | None = None,
) -> torch.Tensor:
    """A quantized linear layer: (a @ b.T) * row_scale[:, None] * col_scale + bias, as `out_dtype`.

    Each scale is one number, or one for each row of a or of b, as `numerics.quantize` returns it. The sums
    are exact and the rest is float32, so the result is within 2^-21 * (|scaled sum| + |bias|) of the true
    value before its one rounding to `out_dtype`. No gradient flows. `kernel` is as for `int8`.
    """
    m, n, k = check_matrices(a, b)
    if out_dtype not in _FLOATS:
        raise InputError(f"out_dtype is {out_dtype!r}. Choose from {', '.join(map(str, _FLOATS))}.")
    device = a.device
    row_scale = check_vector("row_scale", row_scale, m, device)
    col_scale = check_vector("col_scale", col_scale, n, device)
    bias = None if bias is None else check_vector("bias", bias, n, device)
    rung = _choose(kernel, a.is_cuda, m, n, k)
    if rung is None or not rung.tuned:
        return dequantize(int8(a, b, kernel=kernel), row_scale, col_scale, bias).to(out_dtype)
    return run(rung, a, b, a.new_empty((m, n), dtype=out_dtype), row_scale, col_scale, bias)


def run(rung: Rung, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, *rest: Any) -> torch.Tensor:
    """Launch an INT8 kernel on checked operands. `rest` is the scale, or `linear`'s scales and bias."""
    m, n = c.shape
    if not a.is_cuda:
        kernel = loaded(rung, c.dtype, arch_for(rung, on_gpu=False))
        a, b = laid_out(rung, a, b, for_speed=True)
        grid, given = rung.grid(m, n, SIMULATED_SMS), as_arguments(rung, a, b)
        kernel.launch(grid, rung.block, *given, c, m, n, a.shape[1], *rest, shared_bytes=rung.shared_bytes)
        return c
    device = a.get_device()
    launch = _launcher(rung, m, n, c.dtype, hardware.detect().capability, device)
    a, b = laid_out(rung, a, b, for_speed=True)
    k, addresses = a.shape[1], (a.data_ptr(), b.data_ptr())
    operands = maps_at(rung, *addresses, m, n, k, device) if rung.hopper else addresses
    if len(rest) > 1:
        rest = tuple(0 if vector is None else vector.data_ptr() for vector in rest)
    launch((*operands, c.data_ptr(), m, n, k, *rest))
    return c


@functools.lru_cache(maxsize=1024)
def _launcher(
    rung: Rung, m: int, n: int, out_dtype: torch.dtype, capability: object, device: int
) -> Callable[..., None]:
    """A small matmul takes less time than Python does, so all that can be is worked out only once.

    The capability is an argument only so that a change of COURSE_GPU is not answered from the cache.
    """
    kernel = loaded(rung, out_dtype, arch_for(rung, on_gpu=True))
    grid = rung.grid(m, n, hardware.detect().sms)
    return unchecked_launcher(kernel, grid, rung.block, rung.shared_bytes, device, early=rung.early)


def _choose(name: str | None, on_gpu: bool, m: int, n: int, k: int) -> Rung | None:
    """The kernel to run, or None for the reference."""
    if name is None:
        return fastest(hardware.detect(), m, n, k) if on_gpu else None
    if (rung := find(name)).dtype != torch.int8:
        raise InputError(f"{name} multiplies {rung.dtype}. Run it with gemm.prepare({name!r}, a, b).")
    return rung
