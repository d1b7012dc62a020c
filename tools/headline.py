"""Writes the README's headline table and its figure, from the bench recording that ships with the course.

python -m tools.headline
"""

import re
from pathlib import Path

from course_utils import gemm, measure, plots

ROOT = Path(__file__).resolve().parent.parent
LIBRARY, TRITON = "torch._int_mm", "Triton, tuned and fused"
ROWS = {
    "block_tiles": "module 10's first 64 × 64 WMMA kernel",
    "tuned": "module 11's tuned WMMA kernel, which a T4 can run",
    LIBRARY: "`torch._int_mm`, with no requantization",
    "async_copy": "module 13's `mma.sync` pipeline (Ampere and later)",
    TRITON: "a tuned, fused Triton kernel",
    "wgmma": "module 13's `wgmma` kernel (Hopper)",
}
MARKED = re.compile(r"(?<=<!-- headline -->\n).*(?=<!-- end of headline -->)", re.DOTALL)


def table() -> str:
    ladder = measure.recorded("bench").where(part="ladder")
    lines = [
        f"| {ladder.row(LIBRARY)['shape'].replace('x', ' × ')}, INT8 | TOPS | against `{LIBRARY}` |",
        "|---|---|---|",
    ]
    for name, label in ROWS.items():
        row = ladder.row(name)
        lines.append(f"| {label} | {row['TOPS']:,.0f} | {row['ratio']:.2f}× |")
    return "\n".join(lines) + "\n"


def draw(path: Path) -> None:
    ladder = measure.recorded("bench").where(part="ladder")
    ours = gemm.int8_kernels("sm_90")
    names = [*ours, LIBRARY, TRITON]
    source = f"Measured on {ladder.source.machine}, by course bench"
    speeds = {"TOPS at 4096 × 4096 × 4096": [ladder.row(name)["TOPS"] for name in names]}
    title = "One idea at a time, the course's INT8 kernels pass the libraries"
    plots.bars(title, source, names, speeds, colors=dict.fromkeys(ours, plots.color("INT8"))).savefig(path)


if __name__ == "__main__":
    readme = ROOT / "README.md"
    readme.write_text(MARKED.sub(table(), readme.read_text(encoding="utf-8")), encoding="utf-8")
    draw(ROOT / "docs/ladder.png")
