"""Turns an instruction into the step that runs it. An unknown one is an error only if it is reached."""

import functools
from collections.abc import Callable

import numpy as np

from ..batch import Batch, Decoded
from ..flow import Code
from ..memory.spaces import TAGS
from ..ptx import Instruction
from ..results import Unsupported
from . import arithmetic, atomics, barriers, bulk, calls, looking, matrices, transfers, warpgroups, warps


def _copy(instruction: Instruction) -> Decoded | None:
    if instruction.parts[1:3] == ("async", "mbarrier"):
        return Decoded(functools.partial(barriers.copies_arrive, instruction), transfers.COST)
    return (bulk.decode if instruction.parts[1:3] == ("async", "bulk") else transfers.copy)(instruction)


def _barrier(instruction: Instruction) -> Decoded | None:
    has_count = len(instruction.operands) == 2 and not {"red", "cluster"} & {*instruction.parts}
    return (barriers.named if has_count else warps.barrier)(instruction)


def _cache_policy(instruction: Instruction) -> Decoded:
    """There is no cache to advise, so any value will do."""
    return Decoded(
        lambda batch: batch.registers.write(instruction.operands[0], np.zeros(batch.count, np.uint64))
    )


_DECODERS: dict[str, Callable[[Instruction], Decoded | None]] = {
    **dict.fromkeys(["membar", "fence"], atomics.fence),
    **dict.fromkeys(["bar", "barrier"], _barrier),
    **dict.fromkeys(["vote", "match", "redux"], warps.vote),
    **dict.fromkeys(["wmma", "mma", "ldmatrix"], matrices.decode),
    **dict.fromkeys(
        ["prefetch", "prefetchu", "nanosleep", "setmaxnreg", "griddepcontrol"],
        lambda _: Decoded(lambda batch: None),
    ),
    "createpolicy": _cache_policy,
    "pass": transfers.hand_over,
    "cp": _copy,
    "wgmma": warpgroups.decode,
    "elect": warps.elect,
    "shfl": warps.shuffle,
    "activemask": warps.active_mask,
    "call": calls.decode,
    "trap": calls.trap,
    "look": looking.decode,
}
_WITH_CODE: dict[str, Callable[[Instruction, Code], Decoded | None]] = {
    **dict.fromkeys(["ld", "ldu", "st"], transfers.move),
    **dict.fromkeys(["atom", "red"], atomics.atomic),
    "mbarrier": barriers.mbarrier,
}


def decode(instruction: Instruction, code: Code) -> Decoded:
    name = instruction.parts[0]
    if name == "add" and getattr(instruction.operands[1], "name", "").endswith((":%SP", ":%SPL")):
        step = _local_array(instruction)
    elif name in _DECODERS:
        step = _DECODERS[name](instruction)
    else:
        step = _WITH_CODE.get(name, arithmetic.decode)(instruction, code)
    if step is None:
        raise Unsupported(f"the instruction {instruction}", instruction.line)
    return step


def _local_array(instruction: Instruction) -> Decoded | None:
    """The address of one array in a function's frame, in a window of its own."""
    target, pointer, offset = instruction.operands
    tag = 0 if pointer.name.endswith("L") else TAGS["local"]

    def run(batch: Batch) -> None:
        batch.registers.write(
            target, np.array([batch.memory.frames[pointer.name, offset].address + tag], np.uint64)
        )

    return Decoded(run) if type(offset) is int else None
