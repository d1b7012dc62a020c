"""Run every kernel under compute-sanitizer's memcheck and racecheck.

    python tools/sanitize.py [KERNEL ...]

It needs a GPU, CuPy and the CUDA toolkit's compute-sanitizer. The exit status is 0 only if both are clean.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import torch

from course_utils import attention, gemm, hardware, models
from course_utils.errors import CourseError
from course_utils.gemm.ladder import RUNGS, VARIANTS
from course_utils.gemm.products import run

TOOLS = ("memcheck", "racecheck")
# M, N, K, and how many elements past an aligned address the operands start.
CASES = [(1, 1, 1, 0), (67, 131, 79, 0), (129, 127, 208, 0), (256, 256, 1168, 0), (130, 132, 192, 1)]
# More tiles than a card has multiprocessors, so that a block of Hopper's kernels takes a second one.
MANY_TILES = (128 * 20, 320 * 7, 16, 0)
BUILDS = RUNGS | VARIANTS


def operand(rows: int, cols: int, dtype: torch.dtype, shift: int) -> torch.Tensor:
    return torch.randint(-128, 128, (shift + rows * cols,)).to("cuda", dtype)[shift:].view(rows, cols)


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape).half().cuda()


def fp16_calls() -> Iterator[gemm.Call]:
    builds = [(name, None) for name in gemm.fp16_kernels("sm_75")] + [
        ("tuned", (128, 128)),
        ("tuned", (128, 256)),
    ]
    for (name, tile), (m, n, k) in product(builds, [(1, 1, 1), (131, 264, 72), (9, 17, 1100)]):
        yield gemm.prepare_fp16(name, normal(m, k), normal(n, k), tile=tile)


def int4_calls() -> Iterator[gemm.Call]:
    shapes = [(1, 1, 1, 128), (9, 33, 576, 32), (3, 17, 2700, 128), (35, 40, 1100, 64)]
    for name, (m, n, k, group) in product(gemm.int4_kernels("sm_75"), shapes):
        yield gemm.prepare_int4(name, normal(m, k), gemm.pack_int4(normal(n, k), group), normal(n))


def attention_calls() -> Iterator[gemm.Call]:
    for name, size, (queries, keys) in product(attention.kernels("sm_75"), (64, 128), [(1, 1), (131, 70)]):
        yield attention.prepare(
            name, normal(1, 4, queries, size), *normal(2, 1, 2, keys, size), causal=size == 64
        )


def decode_calls() -> Iterator[gemm.Call]:
    for name, size, tokens in product(attention.kernels("sm_75"), (64, 128), (1, 301)):
        length = torch.tensor([tokens, 1], device="cuda")
        yield attention.prepare_decode(name, normal(2, 9, 1, size), *normal(2, 2, 3, tokens, size), length)


def fused_kernels_are_right() -> bool:
    """The norm, the rotary embedding up to the cache's last place, and the gate."""
    length = torch.tensor([5], dtype=torch.int32, device="cuda")
    cases = {
        "norm": (normal(3, 578), normal(3, 578), normal(578), 1e-5),
        "rotary": (
            normal(3, 320),
            normal(5, 32, 2).float(),
            normal(1, 1, 5, 64),
            normal(1, 1, 5, 64),
            length,
        ),
        "gate": (normal(3, 602),),
    }
    return all(
        torch.allclose(
            *(getattr(x, name)(*given)[-1] for x in (models.KERNELS, models.REFERENCES)), 1e-2, 1e-3
        )
        for name, given in cases.items()
    )


FAMILIES = {"fp16": fp16_calls, "int4": int4_calls, "attention": attention_calls, "decode": decode_calls}


def exercise(name: str) -> bool:
    if name in FAMILIES:
        right = all(call.is_correct() for call in FAMILIES[name]())
    else:
        right = fused_kernels_are_right() if name == "model" else rung_is_right(name)
    print(f"{name}: {'right' if right else 'WRONG'} results", flush=True)
    return right


def rung_is_right(name: str) -> bool:
    """Launch each of the kernel's entries on every case, and say whether all the results were right."""
    rung, right = BUILDS[name], True
    for m, n, k, shift in [*CASES, MANY_TILES] if rung.hopper else CASES:
        a = operand(m, k, rung.dtype, shift)
        b = operand(k, n, rung.dtype, shift) if rung.b_shape == "KN" else operand(n, k, rung.dtype, shift)
        if rung.dtype != torch.int8:
            right &= torch.allclose(gemm.prepare(name, a, b)().cpu(), a.cpu().float() @ b.cpu().float())
            continue
        b = b.T if rung.b_shape == "KN" else b
        sums = gemm.int8_reference(a.cpu(), b.cpu())
        entries = [(sums, [1.0]), (gemm.int8_reference(a.cpu(), b.cpu(), 2**-9), [2**-9])]
        if rung.tuned:
            entries.append((sums.float(), [x.cuda() for x in (torch.ones(m), torch.ones(n), torch.zeros(n))]))
        for expected, rest in entries:
            c = torch.empty_like(expected, device="cuda")
            right &= torch.equal(run(rung, a, b, c, *rest).cpu(), expected)
    return right


def sanitize(program: str, tool: str, names: list[str]) -> subprocess.CompletedProcess[str]:
    command = [
        program,
        "--tool",
        tool,
        "--error-exitcode",
        "1",
        "--kernel-name",
        "regex=^_Z[0-9]+(gemm|linear|align_rows|attend|decode|merge|add_norm|rotary|gate)",
    ]
    # Without PyTorch's pool each tensor is an allocation of its own, so memcheck sees where it ends.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    command += [sys.executable, __file__, "--launch-only", *names]
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="KERNEL", help="default: all that this GPU runs")
    parser.add_argument("--launch-only", action="store_true", help="launch the cases with no sanitizer")
    arguments = parser.parse_args()
    machine = hardware.detect()
    known = [name for name, rung in BUILDS.items() if rung.runs_on(machine.arch)]
    known += [*FAMILIES, "model"]
    names = arguments.names or known
    if unknown := [name for name in names if name not in known]:
        raise CourseError(f"{machine.arch} has no kernel {unknown[0]!r}. Choose from {', '.join(known)}.")
    if not machine.has("kernels"):
        raise CourseError(
            "This needs a GPU that can launch the kernels. `course doctor` says what is missing."
        )
    if arguments.launch_only:
        return 0 if sum(map(exercise, names)) == len(names) else 1
    if not (program := shutil.which("compute-sanitizer")):
        raise CourseError("compute-sanitizer is not on the PATH. It comes with the CUDA toolkit.")

    shares = max(1, min(len(names), (os.cpu_count() or 1) // len(TOOLS)))
    jobs = [(tool, names[first::shares]) for tool in TOOLS for first in range(shares)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        runs = list(pool.map(lambda job: sanitize(program, *job), jobs))
    for (tool, share), done in zip(jobs, runs):
        print(f"{tool}: {'FAILED' if done.returncode else 'clean'}: {', '.join(share)}")
        if done.returncode:
            print(done.stdout)
    return int(any(done.returncode for done in runs))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CourseError as error:
        sys.exit(str(error))
