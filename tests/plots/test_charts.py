import math

from matplotlib.colors import to_hex

from course_utils import plots


def test_a_format_keeps_its_colour_under_any_label():
    assert plots.color("FP16 autocast") == plots.color("cuBLAS, fp16") != plots.color("BF16")


def test_bars_carry_their_source_and_survive_a_missing_value():
    fig = plots.bars("A point", "Measured on a card", ["FP32", "FP8"], {"ms": [1234.5, math.nan]})
    fig.canvas.draw()
    assert fig.get_supxlabel() == "Measured on a card"
    assert [text.get_text() for text in fig.axes[0].texts] == ["1,234", "-"]


def test_curves_of_one_format_differ_in_their_dashes():
    curves = {"FP16, scaled": ([1, 2], [1, 2]), "FP16, unscaled": ([1, 2], [3, 4])}
    first, second = plots.lines("A point", "A sketch", "step", {"loss": curves}, log="xy").axes[0].lines
    assert first.get_color() == second.get_color()
    assert first.get_linestyle() != second.get_linestyle()


def test_a_bar_can_be_given_a_colour():
    green = plots.color("INT8")
    fig = plots.bars("A point", "A sketch", ["ours", "FP16"], {"ms": [1, 2]}, colors={"ours": green})
    assert [to_hex(bar.get_facecolor()).upper() for bar in fig.axes[0].patches] == [
        green,
        plots.color("FP16"),
    ]


def test_a_rule_across_a_chart_is_not_described_as_a_curve():
    fig = plots.lines("A point", "A sketch", "step", {"loss": {"FP16": ([1, 2], [3, 4])}})
    fig.axes[0].axhline(5, label="the limit")
    assert "FP16 goes from 3 to 4" in repr(fig) and "the limit" not in repr(fig)
