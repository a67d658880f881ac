"""Pictures of training runs."""

import io
import math
from collections.abc import Mapping, Sequence

import numpy as np

from ._curves import Curves
from ._extras import needs_extra

with needs_extra("plot", "drawing curves"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_COLUMNS = 3
# A loss that spans more than this factor gets a logarithmic axis.
_WIDEST_LINEAR_SPAN = 30
# A confusion matrix of more classes has no room for their names and counts.
_MOST_NAMED_CLASSES = 30


def _printable(name: str) -> str:
    """With escapes for the bytes that are not UTF-8, and for what neither a font nor XML has."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _draw_panel(axes: Axes, output: str, runs: Mapping[str, Curves]) -> None:
    lines, labels = [], []
    finite: list[float] = []
    nets = sorted({series.net for curves in runs.values() for series in curves}, reverse=True)
    for run_number, (run, curves) in enumerate(runs.items()):
        for series, points in curves.items():
            if series.output != output:
                continue
            iterations, values = zip(*sorted(points.items()), strict=True)
            has_markers = series.net != "train" or len(points) == 1
            lines += axes.plot(
                iterations,
                values,
                color=f"C{run_number if len(runs) > 1 else nets.index(series.net)}",
                marker="o" if has_markers else "",
                markersize=4,
                linestyle="-" if series.net == "train" else "--",
            )
            labels.append(f"{_printable(run)}: {series.net}" if len(runs) > 1 else series.net)
            finite += filter(math.isfinite, values)
    if "loss" in output and finite and max(finite) > _WIDEST_LINEAR_SPAN * min(finite) > 0:
        axes.set_yscale("log")
    axes.set_title(_printable(output), parse_math=False)
    axes.set_xlabel("iteration")
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, labels).get_texts():
        text.set_parse_math(False)


def picture_of_runs(runs: Mapping[str, Curves], file_format: str) -> bytes:
    """A panel for each output, with a line for each run and net that has it."""
    names = {series.output for curves in runs.values() for series in curves}
    outputs = sorted(names, key=lambda name: ("loss" not in name, name))
    columns = min(len(outputs), _MOST_COLUMNS)
    rows = math.ceil(len(outputs) / columns)
    figure = Figure(figsize=(4.5 * columns, 3.2 * rows), layout="constrained")
    for number, output in enumerate(outputs, 1):
        axes = figure.add_subplot(rows, columns, number, sharex=next(iter(figure.axes), None))
        _draw_panel(axes, output, runs)
    return _rendered(figure, file_format)


def picture_of_confusion(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> bytes:
    """A PNG of how many pictures of each class (a row) were given each class (a column)."""
    side = min(4 + 0.3 * len(classes), 13)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="predicted class", ylabel="true class")
    table = np.array(counts)
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MOST_NAMED_CLASSES:
        places, names = range(len(classes)), [_printable(name)[:30] for name in classes]
        axes.set_xticks(places, names, rotation=90, parse_math=False)
        axes.set_yticks(places, names, parse_math=False)
        for row, column in np.argwhere(table):
            ink = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, table[row, column], ha="center", va="center", color=ink)
    return _rendered(figure, "png")


def _rendered(figure: Figure, file_format: str) -> bytes:
    picture = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format=file_format)
    return picture.getvalue()
