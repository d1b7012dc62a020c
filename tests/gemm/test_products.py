"""The kernels give the reference's bits: in the simulator, and on a GPU where there is one."""

import threading

import numpy as np
import pytest
import torch

from course_utils import gemm, hardware
from course_utils.cuda import Kernel
from course_utils.gemm import layout
from course_utils.gemm.ladder import RUNGS, VARIANTS
from course_utils.gemm.products import run

BUILDS = {name: rung for name, rung in (RUNGS | VARIANTS).items() if rung.dtype == torch.int8}
TUNED = [name for name, rung in BUILDS.items() if rung.tuned]


def on_both(names):
    simulated = [(name, "cpu") for name in names if not (RUNGS | VARIANTS)[name].hopper]
    return pytest.mark.parametrize(
        ("name", "device"), simulated + [pytest.param(name, "cuda", marks=pytest.mark.gpu) for name in names]
    )


def runnable(name, device):
    rung, machine = (RUNGS | VARIANTS)[name], hardware.detect()
    if device == "cuda" and not (machine.has("kernels") and rung.runs_on(machine.arch)):
        pytest.skip(f"this card does not run {name}")
    return rung


def codes(rows, cols, device="cpu"):
    generator = torch.Generator().manual_seed(rows * 1000 + cols)
    return torch.randint(-128, 128, (rows, cols), dtype=torch.int8, generator=generator).to(device)


def operands(m, n, k, device="cpu"):
    both = codes(m + n, k, device)
    return both[:m].clone(), both[m:].clone()


def exact(a, b, scale=None):
    """Independent of the course's own reference: int64 sums, and NumPy's rounding."""
    sums = (a.cpu().long() @ b.cpu().long().T).numpy()
    if scale is None:
        return torch.from_numpy(sums.astype(np.int32))
    rounded = np.rint(sums.astype(np.float32) * np.float32(scale))
    return torch.from_numpy(rounded.clip(-128, 127).astype(np.int8))


def assert_exact(rung, a, b, scale=None):
    """Every element of C starts wrong, so one that is never written cannot pass."""
    expected = exact(a, b, scale)
    c = run(rung, a, b, (~expected).to(a.device), 1.0 if scale is None else scale)
    assert torch.equal(c.cpu(), expected), (tuple(a.shape), tuple(b.shape), scale)


@on_both(BUILDS)
def test_is_exact_on_awkward_shapes_and_values(name, device, monkeypatch):
    rung = runnable(name, device)
    monkeypatch.setattr(layout, "_WORTH_ALIGNING", 2**62)  # so that the kernel's own slow path is tested
    rows, cols = rung.tile
    shapes = [(1, 1, 1), (7, 13, 31), (rows + 1, cols - 1, 65), (rows - 1, cols + 1, 63), (rows, cols, 144)]
    shapes += [(0, 5, 16), (5, 0, 16), (3, 5, 0), (17, 32, 528)]
    if device == "cuda":
        shapes += [
            (m, n, k) for m in (rows - 1, 9 * rows + 1) for n in (cols + 16, 257) for k in (127, 129, 256)
        ]
        shapes += [(300, 272, 2064), (150 * rows + 3, 48, 144)]
        if rung.hopper:  # so that each block's tiles lie in different rows and columns
            shapes += [(13 * rows + 3, 23 * cols + 16, k) for k in (144, 784)]
    for m, n, k in shapes:
        a, b = operands(m, n, k, device)
        assert_exact(rung, a, b, 2**-9)
        if device == "cuda" or m * n * k < 2**21:
            assert_exact(rung, a, b)

    lowest = torch.full((3, 272), -128, dtype=torch.int8, device=device)
    assert_exact(rung, lowest, lowest)
    every_code = torch.arange(-128, 128, device=device).to(torch.int8).view(-1, 1)
    factors = torch.tensor([[1], [-1], [3], [-128]], dtype=torch.int8, device=device)
    for scale in (0.5, -0.5, 1e30):  # ties on both sides of zero, and saturation at both ends
        assert_exact(rung, every_code, factors, scale)

    a, b = operands(40, 70, 96, device)
    assert_exact(rung, a[::2, 5:53], b.T.contiguous().T[3:, 48:])
    shifted = codes(1, 1 + 20 * 32, device)[0, 1:].view(20, 32)  # contiguous, but at an odd address
    assert_exact(rung, shifted, b[:, :32])


@on_both(TUNED)
def test_linear_is_within_its_tolerance(name, device):
    rung = runnable(name, device)
    dtypes = [torch.float32, torch.float16, torch.bfloat16] if device == "cuda" else [torch.float16]
    for dtype in dtypes:
        for m, n, k, has_bias in [(37, 72, 80, True), (3, 131, 21, False)]:
            a, b = operands(m, n, k, device)
            rows, cols, bias = (codes(1, size + i)[0, i:] / 1000 for i, size in enumerate([m, n, n]))
            scaled = exact(a, b).double() * rows.double()[:, None] * cols.double()
            true = scaled + bias * has_bias
            c = torch.full((m, n), torch.nan, dtype=dtype, device=device)
            run(rung, a, b, c, rows.to(device), cols.to(device), bias.to(device) if has_bias else None)
            allowed = 2**-21 * (scaled.abs() + bias.abs()) + torch.finfo(dtype).eps / 2 * true.abs() + 2**-24
            assert ((c.cpu() - true).abs() <= allowed).all()


@on_both([name for name, rung in RUNGS.items() if rung.dtype != torch.int8])
def test_the_floating_point_kernels_multiply(name, device):
    rung = runnable(name, device)
    for m, n, k in [(1, 1, 1), (17, 15, 33), (0, 3, 4), (3, 4, 0)]:
        a, b = operands(m, n, k, device)
        c = gemm.prepare(name, a.to(rung.dtype), b.T.to(rung.dtype))()
        assert torch.equal(c.cpu(), exact(a, b).float())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_public_functions(device):
    for m, n, k in [(1, 1, 1), (16, 768, 768), (131, 257, 129), (0, 4, 4), (4, 0, 4), (4, 4, 0)]:
        a, b = operands(m, n, k, device)
        assert torch.equal(gemm.int8(a, b).cpu(), exact(a, b))
        assert torch.equal(gemm.int8(a, b, 0.001).cpu(), exact(a, b, 0.001))
        cols, bias = torch.full((n, 1), 0.25, device=device), torch.ones(n, device=device)
        c = gemm.int8_linear(a, b, 0.5, cols, bias, out_dtype=torch.float32)
        assert torch.equal(c.cpu(), exact(a, b) / 8 + 1)
    longest = torch.full((1, 131_071), -128, dtype=torch.int8, device=device)
    assert gemm.int8(longest, longest).item() == 2**31 - 2**14


def test_a_large_odd_product_is_padded_and_stays_exact():
    a, b = operands(130, 129, 251)
    padded, _ = layout.laid_out(RUNGS["tuned"], a, b, for_speed=True)
    assert torch.equal(padded, torch.nn.functional.pad(a, (0, 5)))
    assert torch.equal(gemm.int8(a, b, kernel="tuned"), exact(a, b))


def test_a_kernel_without_linear_still_serves_int8_linear():
    a, b = operands(5, 6, 7)
    c = gemm.int8_linear(a, b, 0.5, 0.5, out_dtype=torch.float32, kernel="dp4a")
    assert torch.equal(c, exact(a, b) / 4)


@pytest.mark.gpu
@pytest.mark.parametrize("name", gemm.int8_kernels("sm_90"))
def test_an_output_of_more_than_two_to_the_31_elements(name):
    runnable(name, "cuda")
    if torch.cuda.mem_get_info()[0] < 3 * 2**30:
        pytest.skip("needs 3 GiB of free GPU memory")
    a, b = operands(2**16 + 64, 2**15 + 16, 16, "cuda")
    c = gemm.int8(a, b, 2**-8, kernel=name)
    for rows in (slice(0, 200), slice(-200, None)):
        assert torch.equal(c[rows].cpu(), exact(a[rows], b, 2**-8))
    del c
    torch.cuda.empty_cache()


@pytest.mark.gpu
def test_runs_in_order_on_a_side_stream():
    a, b = operands(300, 200, 255, "cuda")
    late = torch.zeros_like(a)
    gemm.int8(late, b)  # compiled and loaded beforehand
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # on any other stream, the product would run first and see zeros
        c = gemm.int8(late.copy_(a), b).cpu()
    assert torch.equal(c, exact(a, b))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(256, 4096, 14336), (8192, 1280, 5120), (32, 14336, 4096)])
def test_an_operand_too_large_for_the_cache(shape):
    a, b = operands(*shape, "cuda")
    assert torch.equal(gemm.int8(a, b).double(), a.double() @ b.double().T)


LATE = """
__global__ void late(const int* from, int* to, int count) {
    asm volatile("griddepcontrol.launch_dependents;");
    for (long long end = clock64() + 2000000; clock64() < end;) {}
    for (int i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}"""


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name, rung in BUILDS.items() if rung.early])
@pytest.mark.parametrize("written", range(5), ids=["a", "b", "row_scale", "col_scale", "bias"])
def test_a_kernel_that_starts_early_waits_for_each_of_its_inputs(name, written):
    rung, late = runnable(name, "cuda"), Kernel(LATE, "late")
    a, b = operands(32, 64, 256, "cuda")
    inputs = [a, b, *(torch.ones(size, device="cuda") for size in (32, 64, 64))]
    c = torch.empty(32, 64, device="cuda")
    run(rung, a, b, c, *inputs[2:])  # compiled and loaded beforehand
    words = inputs[written].view(torch.int32)
    right = words.clone()
    words.zero_()
    late.launch(1, 256, right, words, words.numel())
    run(rung, a, b, c, *inputs[2:])
    assert torch.equal(c.cpu(), exact(a, b) + 1.0)


@pytest.mark.gpu
def test_runs_in_a_graph_and_in_another_thread():
    a, b = operands(100, 200, 160, "cuda")
    gemm.int8(a, b)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        c = gemm.int8(a, b)
    a.neg_()
    graph.replay()
    assert torch.equal(c.cpu(), exact(a, b))

    results = []
    thread = threading.Thread(target=lambda: results.append(gemm.int8(a[:99], b)))
    thread.start()
    thread.join()
    assert torch.equal(results[0].cpu(), exact(a[:99], b))
