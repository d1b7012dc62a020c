"""wgmma: four warps multiply tiles straight from shared memory, and do not wait for the result.

The sums are worked out at once. Until their group has been waited for, their registers carry poison whose
bits are the number of that group.
"""

import functools
import re
from dataclasses import replace

import numpy as np

from ...numerics.tensor_core import multiply_accumulate
from ..batch import Batch, Decoded
from ..kinds import WARP, WARPGROUP, Meeting, Role, Space, Unset
from ..memory import access
from ..memory.access import Access
from ..ptx import Instruction
from ..registers import TYPES, Origin, Poison
from . import floats
from .bulk import CHUNK, Reading, finish_reading, swizzled
from .matrices import fragment_of, roughly
from .transfers import pack, unpack

U32 = TYPES["u32"]
_ELEMENTS = {"s8", "u8", "f16", "bf16", "tf32"}
_SWIZZLES, _ADDRESS_BITS = (0, 128, 64, 32), 0x3FFFF


def decode(instruction: Instruction) -> Decoded | None:
    name, parts = instruction.parts[1], instruction.parts
    if name == "fence":
        return Decoded(lambda batch: None, 1, Meeting.WARPGROUP)
    if name == "commit_group":
        return Decoded(_commit, 1, Meeting.WARPGROUP)
    if name == "wait_group":
        return Decoded(functools.partial(_wait, instruction.operands[0]), 20, Meeting.WARPGROUP)
    types = [part for part in parts if re.fullmatch(r"(b|s|u|f|bf|tf)\d+|e\dm\d", part)]
    if "sp" in parts or not {*types[1:]} <= _ELEMENTS:
        return None
    shape = next(filter(None, (re.fullmatch(r"m64n(\d+)k(\d+)", part) for part in parts)))
    sizes = 16, int(shape[1]), int(shape[2])  # of one warp's share
    cost = sizes[1] * (3 if types[0] == "s32" else 25)
    return Decoded(functools.partial(_multiply, instruction, types, sizes), cost, Meeting.WARPGROUP)


def _commit(batch: Batch) -> None:
    batch.wgmma_groups = batch.wgmma_groups + batch.registers.active


def _wait(allowed: int, batch: Batch) -> None:
    registers = batch.registers
    if not batch.order:
        return
    for first in set(finish_reading(batch, batch.wgmma_reads, batch.wgmma_groups, allowed)):
        batch.order.acquire(first + np.arange(WARPGROUP), batch.order.only_own(np.array([first])))
    for name, (bits, origin) in list(registers.poison.items()):
        if origin.what == Unset.PENDING and origin.line is None:  # so it has only been moved
            bits = np.where(
                registers.active & (bits <= batch.wgmma_groups - allowed), bits.dtype.type(0), bits
            )
            registers.poison[name] = Poison(bits, origin)
            if not bits.any():
                del registers.poison[name]


def _operand(batch: Batch, first: int, descriptor: int, rows: int, fmt: str, transposed: bool) -> np.ndarray:
    """The (rows, K) matrix that a descriptor stands for."""
    start, leading, stride = ((descriptor >> shift & 0x3FFF) * CHUNK for shift in (0, 16, 32))
    width = _SWIZZLES[descriptor >> 62]
    if transposed:  # a chunk holds 8 rows at one k
        chunk, k = np.ogrid[: rows // 8, :16]
        across = max(width // CHUNK, 1)
        onward, deeper = (leading, stride) if width else (stride, leading)
        offsets = chunk % across * CHUNK + chunk // across * onward + k % 8 * across * CHUNK + k // 8 * deeper
    else:
        row, half = np.ogrid[:rows, :2]
        offsets = row // 8 * stride + row % 8 * (width or CHUNK) + half * (CHUNK if width else leading)
    places = swizzled(start + offsets.ravel(), width)
    # A descriptor keeps only the low bits of an address, and so not the array that it came from.
    array = next((array for array in batch.memory.arrays[Space.SHARED][::-1] if array.start <= start), None)
    where = places + (array.address & ~_ADDRESS_BITS if array else 0)
    request = Access(Space.SHARED, where, CHUNK, np.full(len(where), first), counted=False)
    values, poison = access.load(batch, request)
    if poison:
        batch.report_poison(poison, first, "multiplies")
    if batch.order:
        batch.wgmma_reads.append(
            Reading(request, values, int(batch.wgmma_groups[first]), batch.line, "a wgmma")
        )
    elements = values.view(TYPES[fmt])
    return (
        elements.reshape(-1, 16, 8).swapaxes(1, 2).reshape(rows, 16)
        if transposed
        else elements.reshape(rows, -1)
    )


def _multiply(instruction: Instruction, types: list[str], sizes: tuple[int, int, int], batch: Batch) -> None:
    registers = batch.registers
    targets, left, right, adds, *options = instruction.operands
    sums, firsts = fragment_of(Role.ACCUMULATOR, types[0], sizes), registers.ids[::WARPGROUP].tolist()
    sign, flips = int(np.prod(options[:2])), [0, 0, *options[2:]][-2:]

    def from_shared(operand: object, rows: int, fmt: str, flip: int) -> np.ndarray:
        descriptors = registers.gather(operand, TYPES["u64"])[::WARPGROUP].tolist()
        return np.stack([_operand(batch, *pair, rows, fmt, bool(flip)) for pair in zip(firsts, descriptors)])

    if isinstance(left, tuple):
        words, unset = pack(registers, left, U32)
        if unset:
            batch.report_poison(unset, firsts[0], "multiplies")
        a = fragment_of(Role.A, types[1], sizes).matrices(words).reshape(len(firsts), 64, -1)
    else:
        a = from_shared(left, 64, types[1], flips[0])
    b = from_shared(right, sizes[1], types[2], flips[1]).swapaxes(1, 2)
    words, unset = pack(registers, targets, U32)
    adding = registers.gather(adds, TYPES["pred"])
    if unset and unset.origin.what != Unset.PENDING and unset.bits[adding].any():
        origin = replace(unset.origin, what=Unset.FRAGMENT) if unset.origin.line is None else unset.origin
        batch.report_poison(Poison(unset.bits, origin), firsts[0], "adds to")
    c = sums.matrices(words * adding[:, None]).reshape(len(firsts), 64, -1)
    if types[0] == "s32":  # float32 holds these short sums exactly
        total = (a.astype(np.float32) @ b.astype(np.float32)).astype(np.int64) + c
        d = (total.clip(-(2**31), 2**31 - 1) if "satfinite" in instruction.parts else total).astype(np.int32)
    elif not batch.launch.exact:
        d = roughly(a, b, c, [*types, types[0]])
    else:
        x, y, z = (floats.decode(values, fmt) for values, fmt in zip((a, b, c), (*types[1:], types[0])))
        total = multiply_accumulate(sign * x, y, z, gpu="h100", fmt="fp16" if types[1] == "f16" else types[1])
        d = floats.encode(total.astype(np.float64), types[0])
    words, pending = sums.words(d.reshape(-1, 16, sizes[1]), len(targets)), None
    # Not in the doctor's second run: barely optimized code parks the sums in local memory, where no wait
    # would find them.
    if batch.order and batch.launch.tally:
        groups = (batch.wgmma_groups[registers.ids, None] + 1).astype(U32).repeat(len(targets), axis=1)
        pending = Poison(groups, Origin(Unset.PENDING))
        batch.counters(batch.line).tensor_core_macs += len(registers.ids) // WARP * int(np.prod(sizes))
    unpack(registers, targets, U32, words, pending)
