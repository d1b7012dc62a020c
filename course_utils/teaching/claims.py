"""What the modules' prose says of a GPU's results, as tests on the experiments that they record.

Each bound is as loose as the sentence, so that it should hold on any card that can run the experiment.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..measure import Table


@dataclass(frozen=True)
class Claim:
    experiment: str  # the name of a recording; its first two digits are the module's
    says: str
    holds: Callable[[Table], bool]
    needs: str = "gpu"  # see `Machine.has`; "no tf32" asks for a card without


def _gain(table: Table, slow: str, fast: str, column: str = "ms") -> float:
    """The first row whose name holds `slow`, over the first whose name holds `fast`."""
    over, under = (next(row[column] for row in table.rows if part in row["name"]) for part in (slow, fast))
    return over / under


def _ratio(
    experiment: str, says: str, slow: str, fast: str, low: float, high: float = 1e9, **options: str
) -> Claim:
    column = options.pop("column", "ms")
    return Claim(experiment, says, lambda table: low <= _gain(table, slow, fast, column) <= high, **options)


PEAK = "peak MiB"
CLAIMS = [
    _ratio("00-fp32-fp16", "FP16 is more than twice as fast as FP32", "FP32", "FP16", 2, needs="fp16"),
    _ratio("00-fp32-fp16", "FP16 halves the memory", "FP32", "FP16", 1.9, 2.1, column=PEAK),
    _ratio("00-two-timers", "a timer that does not wait reports far too little", "waiting", "naive", 5),
    _ratio(
        "00-three-memories",
        "the driver sees no change when a tensor dies",
        "made",
        "deleted",
        0.98,
        1.02,
        column="driver (MiB)",
    ),
    Claim(
        "01-small-layer",
        "FP16 gains little at batch 32",
        lambda t: _gain(t.where(batch=32), "FP32", "FP16") < 2,
    ),
    _ratio(
        "01-naive-cublas", "the obvious kernel is several times slower than cuBLAS", "obvious", "cuBLAS", 2
    ),
    Claim(
        "02-accumulators",
        "at a large K an FP16 sum has several times the error of an FP32 sum",
        lambda t: _gain(t.where(K=16384), "FP16", "FP32", "relative error") > 2,
    ),
    _ratio(
        "02-four-formats",
        "without its tensor cores BF16 is no faster than FP32",
        "FP32",
        "BF16",
        0,
        1.3,
        needs="no bf16",
    ),
    _ratio("02-four-formats", "FP16 and BF16 are about level", "FP16", "BF16", 0.7, 1.4, needs="bf16"),
    _ratio("03-speed", "without TF32 the switch does nothing", "FP32", "TF32", 0.8, 1.25, needs="no tf32"),
    _ratio("03-speed", "TF32 saves no memory", "FP32", "TF32", 0.95, 1.05, column=PEAK),
    Claim(
        "03-switches", "without TF32 every error is small", lambda t: max(t['with "tf32"']) < 3e-5, "no tf32"
    ),
    Claim(
        "04-by-size",
        "small products take the same time in any format",
        lambda t: 0.5 < _gain(t.where(n=32), "FP32", "FP16") < 2,
    ),
    _ratio("04-cliff", "an odd size is slower than a multiple of 8", "4095", "4096", 1.1),
    Claim(
        "04-cliff-kernels",
        "at n = 4095 the kernel is still on tensor cores",
        lambda t: "tensorop" in t.row("n = 4095")["kernel"],
    ),
    _ratio("04-one-short", "an odd K costs more than an odd M", "K = 4095", "M = 4095", 1.1),
    _ratio("04-layouts", "a view that starts one value in is slow", "wide[:, 1:]", "wide[:, 8:]", 1.1),
    _ratio("04-padding", "padding pays even on every call", "odd K", "every call", 1, needs="fp16"),
    Claim(
        "04-layers",
        "linear layers gain more than twice, and norms do not gain much more than twice",
        lambda t: t.row("linear")["speed-up"] > 2 and t.row("layer norm")["speed-up"] < 2.5,
    ),
    _ratio("04-energy", "FP16 takes less energy for each FLOP", "FP32", "FP16", 1.5, column="pJ per FLOP"),
    _ratio("05-epoch", "an epoch is faster under autocast", "FP32", "FP16", 1.5, column="s", needs="fp16"),
    _ratio("05-epoch", "its peak is smaller, but more than half", "FP32", "FP16", 1, 2, column=PEAK),
    _ratio("05-epoch", "it learns as well", "FP32", "FP16", 0.97, 1.03, column="loss on unseen text"),
    _ratio("05-time-split", "autocast shrinks the products", "FP32", "FP16", 2, column="products"),
    _ratio("06-costs", "the scaler costs little", "FP16, scaler", "FP16, no scaler", 0.8, 1.3, needs="fp16"),
    _ratio("06-costs", "micro-batches lower the peak", "FP16, scaler", "micro", 1.2, column=PEAK),
    Claim(
        "07-limits",
        "_int_mm takes B as (N, K)",
        lambda t: "TOPS" in t.row("_int_mm, b stored (N, K)")["result"],
    ),
    Claim("07-limits", "_int_mm refuses one row", lambda t: "TOPS" not in t.row("_int_mm, M = 1")["result"]),
    _ratio("07-products", "requantizing costs time of its own", "requantize", "alone", 1.1, needs="int8"),
    _ratio(
        "07-energy",
        "the bare INT8 product takes less energy than FP32",
        "FP32",
        "INT8",
        2,
        column="one large product (mJ)",
    ),
    _ratio("08-strides", "a stride of 8 is slower than a stride of 1", "stride 8", "stride 1", 2),
    _ratio("08-three-products", "coalescing speeds up the naive kernel", "the row", "the column", 1.5),
    _ratio("08-three-products", "tiles speed it up again", "the column", "tiled", 1.05),
    _ratio("09-first-kernels", "WMMA is several times faster than dp4a", "with_dp4a", "with_wmma", 3),
    _ratio("09-first-kernels", "and still far from the library", "with_wmma", "library", 2),
    _ratio("10-fused", "four warps are faster than one", "one warp", "four warps, fused", 1.5),
    _ratio(
        "10-fused", "fusing saves most of the memory", "then PyTorch", "four warps, fused", 4, column=PEAK
    ),
    _ratio("11-ladder", "wide loads are faster", "operand_layout", "wide_loads", 1.1),
    _ratio("11-ladder", "prefetching is faster", "larger_tiles", "prefetch", 1.03),
    _ratio("11-ladder", "the tuned kernel is many times faster than the first", "block_tiles", "tuned", 3),
    _ratio("11-padding", "two rows of padding are faster than none", "PAD = 0", "PAD = 2", 1.02),
    _ratio("11-padding", "eight rows are no better than none", "PAD = 0", "PAD = 8", 0.93, 1.07),
    _ratio("11-registers", "occupancy does not pay for spills", "4 blocks", "as it is", 1.1),
    _ratio("11-whole-job", "the fused kernel wins the whole job", "_int_mm", "fused", 1),
    _ratio("12-costs", "a wide layer slows the step", "one layer wide", "FP16", 1.05, needs="fp16"),
    _ratio("12-costs", "watch costs several times the step", "watch", "FP16", 2),
    _ratio("13-swizzle", "the kernel is slower without its swizzle", "reading order", "swizzled", 1.03),
    _ratio("13-stages", "more stages help", "2 stages", "4 stages", 1.03),
    _ratio("14-blocks", "one scale a tensor is far worse", "per tensor", "FP32", 1.2, column="perplexity"),
    _ratio(
        "14-blocks", "a scale a token is about as good", "per token", "FP32", 0.98, 1.02, column="perplexity"
    ),
    _ratio("14-head", "smoothing cures the head", "and head", "α = 0.5", 1.5, column="perplexity"),
    _ratio("14-whole-model", "unfused, INT8 loses to FP16", "not fused", "FP16", 1.2),
    _ratio("14-whole-model", "fused, it wins a large batch", "FP16", "head, fused", 1, 2),
    Claim("15-probes", "the tensor core truncates", lambda t: t["rounding"] == ["truncates"]),
    Claim(
        "15-rivals",
        "the model gives every bit",
        lambda t: t.row("our model")["same bits (%)"] == 100,
    ),
    Claim("15-every-card", "one of the published models gives every bit", lambda t: 0 in t["differ"]),
    _ratio("15-slices", "nine slices are more accurate than FP64", "FP64", "9", 1, column="relative error"),
    _ratio("16-fp8-speed", "an FP8 product is faster than BF16", "BF16", "already cast", 1.3),
    Claim(
        "16-fp8-sums",
        "fast accumulation is far worse on a long sum",
        lambda t: _gain(t.where(K=32768), "fast", "default", "error") > 5,
    ),
    Claim(
        "16-sparse-replayed",
        "replayed, 2:4 gains, but less than twofold",
        lambda t: 1 < _gain(t, "dense, replayed", "2:4, replayed") < 2,
    ),
    _ratio("17-shader-speed", "reuse speeds up the shader", "INT8, reuse 1", "INT8, reuse 4", 1.5),
    _ratio("17-wmma-speed", "reuse speeds up the WMMA twin", "INT8, reuse 1", "INT8, reuse 4", 1.5),
]
