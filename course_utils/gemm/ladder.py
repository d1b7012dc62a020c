"""The table of kernels: each one's file, operands and launch shape. A new kernel is one more `Rung`."""

import functools
import re
from dataclasses import dataclass, replace

import torch

from .. import hardware
from ..cuda import Kernel, kernel_source
from ..errors import InputError

C_TYPES = {
    torch.int32: "int",
    torch.int8: "int8_t",
    torch.float32: "float",
    torch.float16: "half",
    torch.bfloat16: "__nv_bfloat16",
}
KIB = 1024
SIMULATED_SMS = 2  # so that a block which stays for many tiles gets to do so


@dataclass(frozen=True, eq=False)
class Rung:
    """One rung of the ladder. Its file defines `gemm`, which for INT8 is a template on the type of C."""

    file: str
    dtype: torch.dtype  # of A and B
    tile: tuple[int, int]  # the rows and columns of C that a block computes
    block: int | tuple[int, int]
    b_shape: str = "NK"  # how the kernel wants B stored: "KN" or "NK"
    grid_axes: int = 1  # 1: tiles are numbered along x. 2: x counts columns of tiles, and y rows
    tensor_cores: bool = True
    capabilities: range = range(75, 1000)  # 75 stands for sm_75
    tuned: bool = False  # it has `linear` too, and its full speed needs rows aligned to 16 bytes
    shared_bytes: int = 0  # dynamic: the file's sizeof(Shared)
    hopper: bool = False  # it takes tensor maps, and each block stays for many tiles
    options: tuple[str, ...] = ()  # for the compiler
    aligned: bool = False  # it cannot read any other rows than aligned ones
    early: bool = False  # it may start before the kernel ahead of it has ended: see kernels/ring.cuh
    folds: int = 1  # its tensor maps read each row as this many

    @property
    def name(self) -> str:
        return re.sub(r"^\d+_|^\w+/|\.cu$", "", self.file)

    def tiles(self, rows: int, cols: int) -> tuple[int, int]:
        """How many tiles cover C, down and across."""
        return -(-rows // self.tile[0]), -(-cols // self.tile[1])

    def grid(self, rows: int, cols: int, sms: int) -> int | tuple[int, int]:
        down, across = self.tiles(rows, cols)
        if self.early and down * across > sms:  # a block that would shorten no wave only takes power
            waves = -(-down * across // sms)
            return -(-down * across // waves)
        if self.hopper:
            return min(down * across, sms)
        return down * across if self.grid_axes == 1 else (across, down)

    def runs_on(self, arch: str) -> bool:
        found = re.fullmatch(r"sm_(\d{2,3})[af]?", arch) if isinstance(arch, str) else None
        if not found:
            raise InputError(f'arch is {arch!r}. Give a name such as "sm_75".')
        return int(found[1]) in self.capabilities

    def target(self, arch: str) -> str:
        """What to compile for, to run on `arch`. Hopper's own instructions need the suffix."""
        if not self.runs_on(arch):
            raise InputError(
                f"{self.name} does not run on {arch}. These do: {', '.join(int8_kernels(arch)) or 'none'}."
            )
        return "sm_90a" if self.hopper else arch

    @property
    def oldest_arch(self) -> str:
        return f"sm_{self.capabilities[0]}"


RUNGS = {
    rung.name: rung
    for rung in [
        Rung("01_naive_fp32.cu", torch.float32, (16, 16), (16, 16), "KN", grid_axes=2, tensor_cores=False),
        Rung("02_tiled_fp32.cu", torch.float32, (16, 16), (16, 16), "KN", grid_axes=2, tensor_cores=False),
        Rung("03_dp4a.cu", torch.int8, (16, 16), (16, 16), "KN", tensor_cores=False),
        Rung("04_wmma_fp16.cu", torch.float16, (16, 16), 32, "KN"),
        Rung("05_wmma_int8.cu", torch.int8, (16, 16), 32, "KN"),
        Rung("06_block_tiles.cu", torch.int8, (64, 64), 128, "KN"),
        Rung("07_operand_layout.cu", torch.int8, (64, 64), 128),
        Rung("08_wide_loads.cu", torch.int8, (64, 64), 128),
        Rung("09_bank_conflicts.cu", torch.int8, (64, 64), 128),
        Rung("10_larger_tiles.cu", torch.int8, (128, 128), 128),
        Rung("11_prefetch.cu", torch.int8, (128, 128), 128),
        Rung("12_tuned.cu", torch.int8, (128, 256), 256, tuned=True, shared_bytes=49 * KIB),
        Rung("13_mma_sync.cu", torch.int8, (128, 256), 256, tuned=True),
        Rung(
            "14_async_copy.cu",
            torch.int8,
            (128, 128),
            128,
            capabilities=range(80, 1000),
            tuned=True,
            shared_bytes=64 * KIB,
        ),
        Rung(
            "15_wgmma.cu",
            torch.int8,
            (128, 256),
            384,
            capabilities=range(90, 91),
            tuned=True,
            shared_bytes=213 * KIB,
            hopper=True,
            aligned=True,
        ),
    ]
}
KERNELS = tuple(RUNGS)


def _wide_tiles(rows: int, cols: int) -> Rung:
    return replace(
        RUNGS["wgmma"],
        file="int8/wide_tiles.cu",
        tile=(rows, cols),
        block=2 * rows + (128 if cols >= 256 else 32),
        options=(f"-DTILE_ROWS={rows}", f"-DTILE_COLS={cols}"),
        shared_bytes=227 * KIB,
        early=True,
    )


_SPLIT_K = Rung("int8/split_k.cu", torch.int8, (32, 32), 256, tuned=True, aligned=True)
# What else `gemm.int8` chooses from: smaller tiles for matmuls that would leave multiprocessors idle, and
# the kernels of kernels/int8/.
VARIANTS = {
    "tuned 32x128": replace(
        RUNGS["tuned"],
        tile=(32, 128),
        block=128,
        options=("-DTILE_ROWS=32", "-DTILE_COLS=128"),
        shared_bytes=21 * KIB,
    ),
    "async_copy 32x128": replace(
        RUNGS["async_copy"], tile=(32, 128), options=("-DTILE_ROWS=32",), shared_bytes=40 * KIB
    ),
    **{
        f"wide_tiles {rows}x{cols}": _wide_tiles(rows, cols)
        for rows, cols in [(64, 128), (128, 64), (128, 128), (128, 256), (128, 320)]
    },
    "folded 32x32": replace(
        RUNGS["wgmma"],
        file="int8/folded.cu",
        tile=(32, 32),
        block=160,
        shared_bytes=129 * KIB,
        early=True,
        folds=2,
    ),
    "split_k 32x32": _SPLIT_K,
    "split_k 16x32": replace(_SPLIT_K, tile=(16, 32), options=("-DTILE_ROWS=16",)),
}


def int8_kernels(arch: str) -> list[str]:
    """The names of the INT8 kernels that an architecture such as "sm_75" runs, in teaching order."""
    return [rung.name for rung in rungs_for(arch) if rung.dtype == torch.int8]


def source(name: str) -> str:
    """The text of a kernel's file."""
    return kernel_source(find(name).file)


def compiled(
    name: str, *, out_dtype: torch.dtype | None = None, source: str | None = None, arch: str | None = None
) -> Kernel:
    """A kernel of the ladder, to inspect. `source` is an edited copy of its text to compile instead.

    An INT8 kernel is built for fused int8 output, or with `out_dtype=torch.int32` for the exact sums.
    `arch` is by default this machine's, or the oldest that runs the kernel if this machine's does not.
    """
    rung = find(name)
    allowed = [torch.int8, torch.int32] if rung.dtype == torch.int8 else [torch.float32]
    if out_dtype not in (None, *allowed):
        raise InputError(f"out_dtype is {out_dtype}, but {name} writes {' or '.join(map(str, allowed))}.")
    entry = f"gemm<{C_TYPES[out_dtype or torch.int8]}>" if rung.dtype == torch.int8 else "gemm"
    if arch is None:
        arch = hardware.detect().arch
        arch = arch if rung in rungs_for(arch) else rung.oldest_arch
    return Kernel(kernel_source(rung.file) if source is None else source, entry, rung.target(arch))


@functools.cache
def loaded(rung: Rung, out_dtype: torch.dtype, arch: str) -> Kernel:
    """The entry of an INT8 kernel that writes `out_dtype`, kept so that a later call only launches it."""
    entry = "linear" if out_dtype.is_floating_point else "gemm"
    return Kernel(
        kernel_source(rung.file), f"{entry}<{C_TYPES[out_dtype]}>", rung.target(arch), options=rung.options
    )


def arch_for(rung: Rung, on_gpu: bool) -> str:
    """What a kernel is run as. The simulator is the oldest card that has its instructions: mostly a T4."""
    if on_gpu:
        return hardware.detect().arch
    return rung.oldest_arch


def find(name: str) -> Rung:
    if not isinstance(name, str) or name not in RUNGS:
        raise InputError(f"There is no kernel {name!r}. Choose from {', '.join(RUNGS)}.")
    return RUNGS[name]


def rungs_for(arch: str) -> list[Rung]:
    return [rung for rung in RUNGS.values() if rung.runs_on(arch)]
