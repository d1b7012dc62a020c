"""Which kernel `gemm.int8` runs, for a card and a shape."""

import functools

from ..hardware import Machine
from .ladder import RUNGS, VARIANTS, Rung

# The candidates for each kind of card, with the rate of each once every multiprocessor is busy. Only the
# ratios within one kind matter. They come from an H100, for the older kinds too.
_TURING = {RUNGS["tuned"]: 1.0, VARIANTS["tuned 32x128"]: 0.45}
_AMPERE = {RUNGS["async_copy"]: 1.0, VARIANTS["async_copy 32x128"]: 0.55}
_HOPPER = {
    VARIANTS["wide_tiles 128x256"]: 1.0,
    VARIANTS["wide_tiles 128x320"]: 1.012,
    VARIANTS["wide_tiles 128x128"]: 0.88,
    VARIANTS["wide_tiles 64x128"]: 0.72,
    VARIANTS["wide_tiles 128x64"]: 0.68,
}


@functools.lru_cache(maxsize=1024)
def fastest(machine: Machine, rows: int, cols: int, depth: int) -> Rung | None:
    """The kernel expected to finish this M, N and K first, or None if the machine can launch none."""
    if machine.capability is None or not machine.has("kernels"):
        return None
    if not machine.has("int8"):
        return RUNGS["dp4a"]
    on_hopper = machine.capability == (9, 0)
    if rows <= 32:  # with so few rows, the time is that of reading B
        if on_hopper and depth >= 2048 and depth % 32 == 0:  # any other K would have to be padded
            return VARIANTS["folded 32x32"]
        if on_hopper and cols >= 128 * machine.sms:
            return VARIANTS["wide_tiles 64x128"]
        return VARIANTS["split_k 16x32" if rows <= 16 else "split_k 32x32"]
    rates = _HOPPER if on_hopper else _AMPERE if machine.capability >= (8, 0) else _TURING

    def time(rung: Rung) -> float:
        """The matmul ends when the multiprocessor with the most tiles does."""
        down, across = rung.tiles(rows, cols)
        return -(-down * across // machine.sms) * rung.tile[0] * rung.tile[1] / rates[rung]

    return min(rates, key=time)
