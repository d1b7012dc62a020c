"""Pictures that put an audit's findings to the test."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ...measure import Table
from ...numerics import FORMATS
from ...plots import color, figure, number
from ...plots.style import GREY, INK, PALE, RED

__all__ = ["peaks", "scales"]


def scales(title: str, table: Table) -> Figure:
    """The "error %" at each "power" of two, with the powers that are "safe" shaded."""
    fig, ax = figure(title, table.source)
    if safe := table.where(safe=True).rows:
        ax.axvspan(safe[0]["power"], safe[-1]["power"], color=PALE, label="safe, by the audit")
    points = list(zip(table["power"], table["error %"]))
    finite = [point for point in points if math.isfinite(point[1])]
    ax.plot(*zip(*finite), "o-", color=color("fp16"), label="FP16 autocast")
    if broken := [power for power, error in points if not math.isfinite(error)]:
        top = ax.get_xaxis_transform()
        ax.scatter(broken, [0.95] * len(broken), marker="x", color=RED, transform=top, label="inf or NaN")
    ax.set(yscale="log", xlabel="loss scale", ylabel="error of the gradient (%)")
    ax.set_xlim(points[0][0] - 1, points[-1][0] + 1)
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"$2^{{{power:.0f}}}$"))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    ax.legend(loc="lower left")
    return fig


def peaks(title: str, table: Table) -> Figure:
    """Each "block"'s "peak" on each "passage". Passage 0 is the one that was audited."""
    fig, ax = figure(title, table.source)
    ax.axhline(FORMATS["fp16"].largest, color=RED, linewidth=1.2, label="FP16's largest")
    ax.axhline(FORMATS["fp16"].largest / 4, color=GREY, linewidth=1, linestyle="--", label="headroom of 4")
    first, others = table.where(passage=0), [row for row in table.rows if row["passage"]]
    xs = [row["block"] + 0.04 * row["passage"] + 0.04 for row in others]  # side by side, so that each shows
    ax.scatter(xs, [row["peak"] for row in others], s=16, color=color("fp32"), label="the other passages")
    ax.scatter(first["block"], first["peak"], s=45, marker="D", color=INK, label="the audited passage")
    ax.set(yscale="log", xlabel="block", ylabel="largest output of wo, in FP32", xticks=first["block"])
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return fig
