"""Figures, their common look, and writing them."""

import io
import textwrap
from collections.abc import Iterable
from math import ceil
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from steadfit.core.errors import UsageError
from steadfit.core.files import StrPath, atomic_write
from steadfit.core.wording import number, shortened
from steadfit.present.palette import COLOURS, FAINT, MUTED
from steadfit.present.plots.lettering import RESPELT, inscribe
from steadfit.present.plots.replay import Replay

DASHES = ("-", "--", "-.", ":")
SIZE = 6.4, 4.2  # inches
NOTE_SIZE = 8  # points
LEGEND: dict[str, Any] = {"fontsize": 8.5, "handletextpad": 0.5, "columnspacing": 1.2, "edgecolor": FAINT}
PLACES: dict[str, dict[str, Any]] = {
    "above": {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "frameon": False,
        "borderaxespad": 0.3,
        "borderpad": 0,
    },
    "inside": {"loc": "best"},
    "beside": {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False},
}

Key = list[tuple[Any, str]]  # the artists of a legend, with their labels


def new_figure(width: float = SIZE[0], height: float = SIZE[1]) -> Figure:
    """A figure that pyplot does not know of."""
    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def new_axes(width: float = SIZE[0], height: float = SIZE[1]) -> Axes:
    return new_figure(width, height).add_subplot()


def figure_or_new(figure: Figure | None) -> Figure:
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure(figsize=SIZE, layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return figure_or_new(None).add_subplot() if ax is None else ax


def stroke(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "linewidth": 1.9,
    }


def finish(
    ax: Axes,
    title: str,
    xlabel: str,
    ylabel: str,
    notes: Iterable[str] = (),
    key: Key | None = None,
    place: Literal["above", "inside", "beside"] = "above",
) -> Axes:
    """Letter the axes. `notes` go under the title. `key` is the legend, which hides no point if above."""
    # In points, less what the layout will give to a legend or to long names at the side.
    names = ax.yaxis.get_major_formatter().format_ticks(list(ax.yaxis.get_majorticklocs()))
    width = ax.bbox.width / ax.figure.dpi * 72 - 100 * (place == "beside")
    width -= 5 * max(max(map(len, names), default=0) - 12, 0)

    height, respelt = 5.0, []
    if key:
        columns = _columns([words for _, words in key], width) if place == "above" else 1
        handles, labels = placeholders(key)
        legend = ax.legend(handles, labels, ncols=columns, **LEGEND, **PLACES[place])
        respelt.append(letter_legend(legend, key))
        height += 13 * ceil(len(key) / columns) * (place == "above")
    for axis, words, room in (
        (ax.xaxis, xlabel, width),
        (ax.yaxis, ylabel, 72 * ax.bbox.height / ax.figure.dpi),
    ):
        axis.label.set_fontsize(9.5)
        respelt.append(inscribe(axis.label, textwrap.fill(shortened(words), max(int(room / 5.6), 28))))

    notes = [note for note in dict.fromkeys([*notes, RESPELT * any(respelt)]) if note]
    if lines := textwrap.wrap(" ".join(notes), max(int(width / (0.49 * NOTE_SIZE)), 20)):
        note = ax.annotate("", (0, 1), (0, height), "axes fraction", "offset points", va="bottom")
        note.set(size=NOTE_SIZE, color=MUTED)
        inscribe(note, "\n".join(lines))
        height += 1.25 * NOTE_SIZE * len(lines) + 2
    heading = ax.set_title("", loc="left", fontsize=11, fontweight="bold", pad=height + 2)
    inscribe(heading, textwrap.fill(title, max(int(width / 6.6), 20)))

    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#9aa1ad")
    ax.tick_params(which="both", labelsize=8.5, color="#9aa1ad")
    ax.xaxis.get_offset_text().set_fontsize(8.5)
    ax.set_axisbelow(True)
    if not any(isinstance(each, ContourSet) for each in ax.collections):
        ax.grid(color=FAINT, linewidth=0.7)
    _plain_numbers(ax)
    return ax


def placeholders(key: Key) -> tuple[list[Artist], list[str]]:
    """Labels are set afterwards, since Matplotlib drops those that start with an underscore."""
    return [artist for artist, _ in key], ["-"] * len(key)


def letter_legend(legend: Legend, key: Key) -> bool:
    """Returns whether any character had to be spelt out."""
    for (artist, words), handle in zip(key, legend.legend_handles, strict=True):
        artist.set_label(words)
        if isinstance(handle, Line2D) and handle.get_linestyle() == "None":  # a crowd's dots are too faint
            handle.set(alpha=1, markersize=max(handle.get_markersize(), 4))
    texts = legend.get_texts()
    respelt = [inscribe(text, words) for text, (_, words) in zip(texts, key, strict=True)]
    return any(respelt)


def _columns(labels: list[str], width: float) -> int:
    """The most columns of legend entries that fit in `width` points."""
    sizes = np.array([30 + 4.7 * len(label) for label in labels])
    fitting = (n for n in range(len(sizes), 1, -1) if sum(map(max, np.array_split(sizes, n))) <= width + 20)
    return next(fitting, 1)


class _Plain(ScalarFormatter):
    """Each tick in full, 120,000 or 1.2e12, and no factor or offset in the corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        size = max(-low, high)
        if 1e-3 <= size < 1e4:
            return super().__call__(x, pos)
        digits = int(np.log10(size / (high - low))) + 3
        text = f"{x:,.10g}" if 1e4 <= size < 1e9 else number(x if abs(x) > 1e-9 * size else 0.0, digits)
        return self.fix_minus(text)


def _plain_numbers(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ScalarFormatter:
            formatter = _Plain(useOffset=False)
            formatter.set_scientific(False)
            axis.set_major_formatter(formatter)
            if axis is ax.xaxis and ax.get_xscale() == "linear":
                longest = max(map(len, formatter.format_ticks(list(axis.get_majorticklocs()))), default=1)
                room = ax.bbox.width / ax.figure.dpi / (0.075 * longest + 0.15)
                ax.locator_params("x", nbins=int(np.clip(room, 3, 8)))


def tick_text(value: float, position: float) -> str:
    return number(value)


def logarithmic(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis whose limits are set."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 400 * low else (1,), numticks=9))
    axis.set_major_formatter(tick_text)
    axis.set_minor_formatter(NullFormatter())


def render(picture: Axes | Figure, format: str = "png", dpi: float = 150) -> bytes:
    """The bytes of an image of the whole figure."""
    figure = picture.get_figure(root=True)
    assert figure is not None
    if format not in (formats := figure.canvas.get_supported_filetypes()):
        raise UsageError(f"Cannot draw in the format {format!r}. Use one of {', '.join(formats)}.")
    buffer = io.BytesIO()
    undated: Any = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    figure.savefig(buffer, format=format, dpi=dpi, metadata=undated)
    return buffer.getvalue()


def save(picture: Axes | Figure | Replay, path: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Write all of the file or none, in the format of its suffix, and never over one of `inputs`."""
    suffix = Path(path).suffix.lower()
    if isinstance(picture, Replay) and suffix != ".gif":
        raise UsageError(f"An animation is saved as .gif, not as {str(path)!r}.")
    with atomic_write(path, inputs) as scratch:
        scratch.write_bytes(picture.gif() if isinstance(picture, Replay) else render(picture, suffix[1:]))
    return Path(path)
