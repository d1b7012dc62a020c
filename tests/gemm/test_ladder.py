"""What the compiler and the kernel doctor say about the ladder, and how a kernel is chosen."""

import pytest
import torch

from course_utils import gemm, hardware
from course_utils.cuda import Kernel, kernel_source
from course_utils.gemm.choice import fastest
from course_utils.gemm.ladder import RUNGS, VARIANTS, loaded
from course_utils.gemm.layout import as_arguments

BUILDS = RUNGS | VARIANTS


def report(name, source=None):
    a, b = torch.randint(-128, 128, (2, 128, 256), dtype=torch.int8, generator=torch.manual_seed(0))
    return gemm.prepare(name, a, b, 2**-10, source=source).diagnose(quick=True)


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.slow
def test_builds_with_no_spills_within_its_oldest_card(name):
    rung = BUILDS[name]
    if rung.dtype == torch.int8:
        dtypes = [torch.int32, torch.int8] + [torch.float16] * rung.tuned
        kernels = [loaded(rung, dtype, rung.oldest_arch) for dtype in dtypes]
    else:
        kernels = [gemm.compiled(name, arch="sm_75")]
    max_kib = {"sm_75": 64, "sm_80": 99, "sm_90": 227}[rung.oldest_arch]  # an sm_86 card allows 99
    for kernel in kernels:
        assert kernel.resources.spill_bytes == kernel.resources.local_bytes == 0
        assert kernel.resources.shared_bytes + rung.shared_bytes <= max_kib * 1024
        assert kernel.uses_tensor_cores == rung.tensor_cores
        if "setmaxnreg" in kernel.ptx:  # with fewer to share out, setmaxnreg would wait for ever
            assert kernel.resources.registers == 168


@pytest.mark.parametrize("name", [name for name, rung in BUILDS.items() if rung.shared_bytes])
def test_the_launch_asks_for_enough_shared_memory(name):
    rung = BUILDS[name]
    claim = f"static_assert(sizeof(Shared) <= {rung.shared_bytes});\n__global__ void nothing() {{}}"
    Kernel(kernel_source(rung.file) + claim, "nothing", rung.target(rung.oldest_arch), options=rung.options)


def test_each_step_moves_the_counter_that_it_is_about():
    reports = {name: report(name) for name in gemm.int8_kernels("sm_80")[3:]}
    assert {name: report.faults for name, report in reports.items() if not report.ok} == {}
    requests = {name: report.counters.global_load_requests for name, report in reports.items()}
    assert requests["wide_loads"] * 4 == requests["operand_layout"]
    assert reports["wide_loads"].bank_conflicts > 0
    assert reports["bank_conflicts"].bank_conflicts < reports["wide_loads"].bank_conflicts
    assert reports["larger_tiles"].global_load_sectors * 2 == reports["bank_conflicts"].global_load_sectors
    assert [reports[name].bank_conflicts for name in ("tuned", "mma_sync", "async_copy")] == [0, 0, 0]


def test_each_architecture_gets_its_kernels_in_teaching_order():
    turing = gemm.int8_kernels("sm_75")
    assert (turing[0], turing[-2:]) == ("dp4a", ["tuned", "mma_sync"])
    assert gemm.int8_kernels("sm_89") == gemm.int8_kernels("sm_120") == [*turing, "async_copy"]
    assert gemm.int8_kernels("sm_90") == [*turing, "async_copy", "wgmma"]
    assert gemm.int8_kernels("sm_70") == []


@pytest.mark.parametrize(
    ("card", "capability", "sms", "large", "small"),
    [
        ("Tesla T4", (7, 5), 40, "tuned", "tuned 32x128"),
        ("GTX 1660", (7, 5), 22, "dp4a", "dp4a"),
        ("L4", (8, 9), 58, "async_copy", "async_copy 32x128"),
        ("H100", (9, 0), 132, "wide_tiles 128x256", "wide_tiles 64x128"),
        ("RTX 5090", (12, 0), 170, "async_copy", "async_copy 32x128"),
    ],
)
def test_the_choice_follows_the_card_and_the_shape(card, capability, sms, large, small, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name)  # as if CuPy were installed
    machine = hardware.Machine(card, capability, sms)
    assert fastest(machine, 4096, 4096, 4096) is BUILDS[large]
    assert fastest(machine, 33, 768, 768) is BUILDS[small]
    assert fastest(machine, 16, 768, 768) is BUILDS["dp4a" if large == "dp4a" else "split_k 16x32"]
    for depth, folds in [(4096, card == "H100"), (4096 + 16, False)]:
        assert (fastest(machine, 32, 4096, depth) is BUILDS["folded 32x32"]) == folds


@pytest.mark.parametrize("name", [name for name, rung in VARIANTS.items() if rung.file.startswith("int8/")])
def test_the_kernels_for_other_shapes_are_exact_and_clean(name):
    rung = BUILDS[name]
    a, b = torch.randint(-128, 128, (336 + 19, 672), dtype=torch.int8, generator=torch.manual_seed(0)).split(
        [19, 336]
    )
    c = gemm.int8_reference(a, b, 2**-10)
    arguments = *as_arguments(rung, a, b), ~c, 19, 336, 672, 2**-10
    options = {"shared_bytes": rung.shared_bytes, "expected": {"c": c}, "quick": True}
    report = loaded(rung, torch.int8, rung.oldest_arch).diagnose(
        rung.grid(19, 336, 1), rung.block, *arguments, **options
    )
    assert report.ok and not report.cautions, report
