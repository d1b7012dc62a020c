"""mbarriers, counted barriers, TMA and wgmma. Tests marked gpu hold the simulator to a real card."""

import itertools

import pytest
import torch

from course_utils import gemm, hardware
from course_utils.cuda import Kernel, tensor_map
from course_utils.errors import InputError


def on_hopper():
    if hardware.detect().capability != (9, 0):
        pytest.skip("needs an sm_90 card")
    return "cuda"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return on_hopper() if request.param == "cuda" else "cpu"


def codes(*shape):
    return torch.randint(
        -128, 128, shape, dtype=torch.int8, generator=torch.Generator().manual_seed(shape[0])
    )


def diagnosed(*edits, m=130, n=300, k=700):
    source = gemm.source("wgmma")
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return gemm.prepare("wgmma", codes(m, k), codes(n, k), source=source).diagnose(quick=True)


def test_a_right_wgmma_raises_no_alarm_when_barely_optimized():
    report = gemm.prepare("wgmma", codes(64, 256), codes(65, 256)).diagnose()
    assert report.ok, report


def test_the_fastest_kernel_is_right_and_clean_round_its_ring_and_over_ragged_edges():
    report = diagnosed()
    assert report.ok and not report.cautions, report
    assert report.tensor_core_macs == 256 * 512 * 768


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        ("shared.full[turn % STAGES].wait(turn / STAGES);", "", "race", "may not have landed"),
        (".wait(turn / STAGES);", ".wait(turn / STAGES + 1);", "divergence", "parity"),
        ("shared.empty[now].wait(turn / STAGES - 1);", "", "race", ""),
        (".wait(turn / STAGES - 1);", ".wait(turn / STAGES);", "divergence", "Nobody has arrived"),
        (
            "expect(sizeof(Stage))",
            "expect(sizeof(Stage) + 16)",
            "divergence",
            "49,168 bytes, and its copies brought 49,152",
        ),
        ("expect(sizeof(Stage))", "expect(ROWS * DEPTH)", "race", "may not have landed"),
        (".init(CONSUMERS)", ".init(32 * CONSUMERS)", "divergence", "of its 256 arrivals"),
        ("wgmma_finish(sums);", "", "uninitialized", "wgmma that may still be running"),
        ("release(turn - 1);\n        }", "release(turn - 1);\n        }\n        return;", "divergence", ""),
        ("wgmma_wait<1>();", "", "race", ""),
        ("__syncthreads();", "", "race", ""),
    ],
)
def test_each_slip_in_the_pipeline_is_found(old, new, kind, words):
    faults = diagnosed((old, new)).faults
    assert any(fault.kind == kind and words in fault.message for fault in faults), faults


WGMMA = r"""
#include "hopper.cuh"
__global__ void k(const uint4* bytes, const unsigned* left, unsigned* d,
                  unsigned long long a, unsigned long long b) {
    extern __shared__ __align__(1024) uint4 tiles[];
    int t = threadIdx.x;
    for (int i = t; i < 2048; i += 128) tiles[i] = bytes[i];
    asm volatile("fence.proxy.async;");
    __syncthreads();
    unsigned s[8] = {}, r[4] = {left[4 * t], left[4 * t + 1], left[4 * t + 2], left[4 * t + 3]};
    unsigned start = (shared_address(tiles) & 0x3ffff) / 16;
    wgmma_begin();
    asm volatile("wgmma.mma_async.sync.aligned.SHAPE {%0,%1,%2,%3,%4,%5,%6,%7}, LEFT, %9, 1 OPTIONS;"
                 : "+r"(s[0]), "+r"(s[1]), "+r"(s[2]), "+r"(s[3]),
                   "+r"(s[4]), "+r"(s[5]), "+r"(s[6]), "+r"(s[7])
                 : "l"(a + start), "l"(b + start), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]) : "memory");
    wgmma_commit();
    wgmma_wait<0>();
    for (int i = 0; i < 8; ++i) {
        asm volatile("" : "+r"(s[i]) :: "memory");
        d[8 * t + i] = s[i];
    }
}"""
FORMS = [
    ("m64n16k32.s32.s8.u8", torch.int8, "%8", ""),
    ("m64n16k32.s32.s8.s8", torch.int8, "{%10,%11,%12,%13}", ""),
    ("m64n16k16.f32.f16.f16", torch.float16, "%8", ", 1, 1, 0, 0"),
    ("m64n16k16.f32.f16.f16", torch.float16, "%8", ", -1, 1, 1, 0"),
    ("m64n16k16.f32.bf16.bf16", torch.bfloat16, "%8", ", 1, 1, 0, 1"),
    ("m64n16k16.f32.f16.f16", torch.float16, "{%10,%11,%12,%13}", ", 1, 1, 1"),
    ("m64n16k8.f32.tf32.tf32", torch.float32, "%8", ", 1, 1"),
]


@pytest.mark.parametrize(("skipped", "kinds"), [("t >= 128", []), ("t < 32", ["divergence"])])
def test_a_block_may_have_a_spare_warp_but_a_warpgroup_starts_at_a_multiple_of_128(skipped, kinds):
    source = WGMMA.replace("SHAPE", FORMS[0][0]).replace("LEFT", "%8").replace("OPTIONS", "")
    source = source.replace("i += 128", "i += 160").replace(
        "unsigned s[8]", f"if ({skipped}) return; unsigned s[8]"
    )
    ones, layout = torch.full((8192,), 0x01010101, dtype=torch.int32), 1 << 62 | 1024 // 16 << 32
    arguments = ones, ones, torch.full((1280,), 32, dtype=torch.int32), layout, layout
    report = Kernel(source, "k", "sm_90a").diagnose(1, 160, *arguments, shared_bytes=32768)
    assert [fault.kind for fault in report.faults] == kinds, str(report)
    assert kinds or report.tensor_core_macs == 64 * 16 * 32


@pytest.mark.gpu
@pytest.mark.parametrize(("shape", "dtype", "left", "options"), FORMS)
def test_wgmma_gives_the_cards_bits_in_every_layout(shape, dtype, left, options):
    source = WGMMA.replace("SHAPE", shape).replace("LEFT", left).replace("OPTIONS", options)
    kernel = Kernel(source, "k", "sm_90a")
    values = (torch.randn(32768 // dtype.itemsize, generator=torch.Generator().manual_seed(0)) * 30).to(dtype)
    words = values.view(torch.int32)
    for swizzle in range(4):
        layout = swizzle << 62 | 2048 // 16 << 32 | 1024 // 16 << 16
        results = []
        for place in ["cpu", on_hopper()]:
            d = torch.zeros(1024, dtype=torch.int32, device=place)
            given = words.to(place)
            kernel.launch(1, 128, given, given, d, layout, layout + 8192 // 16, shared_bytes=32768)
            results.append(d.cpu())
        assert results[0].any() and torch.equal(*results), swizzle


TMA = r"""
#include "hopper.cuh"
__global__ void k(const __grid_constant__ TensorMap from, const __grid_constant__ TensorMap to, uint4* seen,
                  int size, int x, int y) {
    __shared__ __align__(1024) uint4 tile[256];
    __shared__ Barrier full;
    if (threadIdx.x == 0) full.init(1);
    __syncthreads();
    if (threadIdx.x == 0) full.arrive_and_expect(size), copy_tile(tile, from, y, x, full);
    full.wait(0);
    if (threadIdx.x < size / 16) seen[threadIdx.x] = tile[threadIdx.x];
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];"
                     :: "l"(&to), "r"(shared_address(tile)), "r"(x), "r"(y) : "memory");
        asm volatile("cp.async.bulk.commit_group;");
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
}"""


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
def test_tma_swizzles_pads_with_zeros_and_stores_only_what_is_inside(device, swizzle):
    width = (swizzle or 48) // 2
    x = torch.arange(1, 1 + 20 * 72, dtype=torch.int16).view(20, 72)
    given, back = x.to(device), torch.zeros_like(x, device=device)
    seen = torch.zeros(16 * width // 2, dtype=torch.int32, device=device)
    maps = [tensor_map(tensor, (16, width), swizzle) for tensor in (given, back)]
    Kernel(TMA, "k", "sm_90a").launch(1, 256, *maps, seen, 32 * width, 64, 10)
    tile, expected = torch.zeros(16, width, dtype=torch.int16), torch.zeros_like(x)
    tile[:10, :8] = expected[10:, 64:] = x[10:, 64:]
    chunks = torch.arange(2 * width)
    moved = chunks ^ (chunks // 8 % (swizzle // 16 or 1))
    assert torch.equal(seen.cpu().view(torch.int16).view(-1, 8)[moved].view(16, width), tile)
    assert torch.equal(back.cpu(), expected)


def test_a_tile_that_is_reused_before_its_store_was_waited_for_is_a_race():
    x = torch.ones(16, 8, dtype=torch.int16)
    early = 'asm volatile("cp.async.bulk.commit_group;");'
    arguments = (
        tensor_map(x, (16, 8)),
        tensor_map(x.clone(), (16, 8)),
        torch.zeros(64, dtype=torch.int32),
        256,
        0,
        0,
    )
    source = TMA.replace(
        "    if (threadIdx.x == 0) {\n", "    __syncthreads();\n    if (threadIdx.x == 0) {\n"
    )
    assert Kernel(source, "k", "sm_90a").diagnose(1, 256, *arguments).ok
    report = Kernel(source.replace(early, early + "tile[3].x = 7;"), "k", "sm_90a").diagnose(
        1, 256, *arguments
    )
    assert ["overwritten before it has been waited for" in fault.message for fault in report.faults] == [True]


@pytest.mark.parametrize(
    ("shape", "tile", "swizzle", "words"),
    [
        ((4, 20), (4, 16), 0, "rows have 20 bytes"),
        ((4, 64), (4, 64), 128, "They have 64"),
        ((4, 64), (64,), 0, "as many"),
        ((4, 512), (4, 512), 0, "1 to 256"),
    ],
)
def test_a_tensor_map_that_the_driver_would_refuse_says_why(shape, tile, swizzle, words):
    with pytest.raises(InputError, match=words):
        tensor_map(torch.zeros(shape, dtype=torch.int8), tile, swizzle)


NAMED = r"""__global__ void k(int* y) {
    __shared__ int box[32];
    int t = threadIdx.x;
    for (int turn = 0; turn < 3; ++turn)
        if (t < 32) {
            if (turn) asm volatile("bar.sync 2, 64;" ::: "memory");
            box[t] = t + turn;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else if (t < 64) {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            y[t - 32] += box[63 - t];
            if (turn < 2) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
}"""
LIBRARY = r"""#include <cuda/barrier>
__global__ void k(const int* x, int* y) {
    __shared__ alignas(16) int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> ready;
    if (threadIdx.x == 0) init(&ready, 64);
    __syncthreads();
    cuda::memcpy_async(tile + threadIdx.x, x + threadIdx.x, sizeof(int), ready);
    ready.arrive_and_wait();
    y[threadIdx.x] = tile[63 - threadIdx.x];
}"""


def test_named_barriers_hand_a_buffer_back_and_forth(device):
    y = torch.zeros(32, dtype=torch.int32, device=device)
    Kernel(NAMED, "k").launch(1, 96, y)
    assert y.tolist() == [3 * (31 - t) + 3 for t in range(32)]


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [("", "", []), ("1, 64", "1, 96", ["divergence"]), ("bar.sync 1", "bar.arrive 1", ["race"])],
)
def test_named_barriers_order_only_those_they_count(old, new, kinds):
    report = Kernel(NAMED.replace(old, new), "k").diagnose(1, 96, torch.zeros(32, dtype=torch.int32))
    assert [fault.kind for fault in report.faults][:1] == kinds


@pytest.mark.parametrize(("arch", "wait"), list(itertools.product(["sm_80", "sm_90"], [True, False])))
def test_the_standard_librarys_barrier(arch, wait):
    source = LIBRARY if wait else LIBRARY.replace("ready.arrive_and_wait()", "(void)ready.arrive()")
    x = torch.arange(64, dtype=torch.int32)
    report = Kernel(source, "k", arch).diagnose(1, 64, x, x * 0, expected={"y": x.flip(0)})
    assert report.checked and report.ok == wait, report


def test_the_public_matmul_runs_it_on_cpu_tensors():
    a, b = codes(70, 50), codes(90, 50)
    assert torch.equal(gemm.int8(a, b, kernel="wgmma"), a.int() @ b.int().T)
