"""A figure that describes itself, for readers who cannot see it."""

import base64
import io
import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from ..rendering import render

_MAX_LISTED = 8  # bars, curves or labels in one panel
_MAX_PANELS = 4


class DescribedFigure(Figure):
    """Its alt text is its title, which states its point, then what each panel shows, then its source."""

    def __repr__(self) -> str:
        panels = list(filter(None, map(_panel, self.axes)))
        sentences = [self.get_suptitle(), *list(dict.fromkeys(panels))[:_MAX_PANELS], self.get_supxlabel()]
        return " ".join(f"{' '.join(sentence.split()).rstrip('.')}." for sentence in sentences if sentence)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        """JupyterLab shows an image's alt text only in HTML. Stored outputs go without, at half the size."""
        data = {}
        if "JPY_SESSION_NAME" in os.environ or "google.colab" in sys.modules:
            self.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
            encoded = base64.b64encode(png.getvalue()).decode()
            data["text/html"] = render(__package__, "figure.html", alt=repr(self), png=encoded)
        return data, {"image/png": {"alt": repr(self)}}


def _panel(ax: Axes) -> str:
    heading = " ".join(filter(None, (ax.get_title(side) for side in ("left", "center", "right"))))  # type: ignore[arg-type]
    what = _bars(ax) or _curves(ax)
    if not what and (labels := [text.get_text() for text in ax.texts if text.get_text()[:1].isalpha()]):
        what = f"A diagram labelled {_listed(dict.fromkeys(labels))}"
    if not what and ax.get_xlabel() and ax.get_ylabel():
        what = f"{ax.get_ylabel()} against {ax.get_xlabel()}"
    return f"{heading}: {what}" if heading and what else heading or what


def _bars(ax: Axes) -> str:
    groups = [group for group in ax.containers if isinstance(group, BarContainer)]
    if not groups:
        return ""
    lying = groups[0].orientation == "horizontal"
    values = [value for group in groups for value in np.asarray(group.datavalues)]
    axis = ax.yaxis if lying else ax.xaxis
    names = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
    quantity = (ax.get_xlabel() if lying else ax.get_ylabel()) or "values"
    if len(names) != len(values):
        return f"Bars of {quantity}" + (f" by {axis.get_label_text()}" if axis.get_label_text() else "")
    return f"Bars of {quantity}: {_listed(f'{name} {value:.3g}' for name, value in zip(names, values))}"


def _curves(ax: Axes) -> str:
    curves = []
    for line in ax.lines:
        if line.get_transform() != ax.transData:  # a rule across the panel, which is no data
            continue
        ys = np.asarray(line.get_ydata(), dtype=float)
        if len(ys := ys[np.isfinite(ys)]) > 1 and not str(line.get_label()).startswith("_"):
            curves.append(f"{line.get_label()} goes from {ys[0]:.3g} to {ys[-1]:.3g}")
    if not curves:
        return ""
    return f"Curves of {ax.get_ylabel() or 'values'} against {ax.get_xlabel() or 'x'}: {_listed(curves)}"


def _listed(items: Iterable[str]) -> str:
    items = list(items)
    more = f", and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(items[:_MAX_LISTED]) + more
