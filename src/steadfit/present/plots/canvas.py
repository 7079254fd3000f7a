"""Figures, their common look, and writing them."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.animation import Animation, PillowWriter
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from steadfit.errors import UsageError
from steadfit.files import StrPath, atomic_write
from steadfit.present.plots.lettering import RESPELT, inscribe

# Told apart with any colour vision, and by their dashes in grey print.
COLOURS = ("#1f4fd4", "#e69f00", "#009e73", "#a23b9c", "#56b4e9", "#7a4a1e", "#222222")
DASHES = ("-", "--", "-.", ":")
BLUE, RED, DOTS, MUTED, FAINT = COLOURS[0], "#dc2020", "#66758a", "#5c6370", "#e6e8ec"
SIZE = 6.4, 4.2  # inches
NOTE_SIZE = 8  # points
FRAMES_A_SECOND = 6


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
    key: Sequence[tuple[Artist, str]] = (),
    beside: bool = False,
) -> Axes:
    """Letter the axes. `notes` go under the title; `key` is the legend, inside the axes or `beside` them."""
    texts = [(ax.xaxis.label, xlabel), (ax.yaxis.label, ylabel)]
    if key:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {"loc": "best"}
        legend = ax.legend(
            [artist for artist, _ in key], ["-"] * len(key), fontsize=8.5, edgecolor="none", **place
        )
        texts += zip(legend.get_texts(), (words for _, words in key), strict=True)
        for (artist, words), handle in zip(key, legend.legend_handles, strict=True):
            artist.set_label(words)
            if handle is not None and (handle.get_alpha() or 1) < 1 and hasattr(handle, "set_marker"):
                handle.set(alpha=0.8, markersize=4)
    for text, _ in texts[:2]:
        text.set_fontsize(9.5)
    respelt = [inscribe(text, words) for text, words in texts]

    width = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi * 72
    notes = [note for note in dict.fromkeys([*notes, RESPELT * any(respelt)]) if note]
    lines = textwrap.wrap(" ".join(notes), max(int(width / (0.53 * NOTE_SIZE)), 20))
    if lines:
        note = ax.annotate(
            "", (0, 1), (0, 5), "axes fraction", "offset points", va="bottom", size=NOTE_SIZE, color=MUTED
        )
        inscribe(note, "\n".join(lines))
    pad = 7 + 1.25 * NOTE_SIZE * len(lines) + 2 * bool(lines)
    heading = ax.set_title("", loc="left", fontsize=11, fontweight="bold", pad=pad)
    inscribe(heading, textwrap.fill(title, max(int(width / 6.6), 20)))

    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#9aa1ad")
    ax.tick_params(which="both", labelsize=8.5, color="#9aa1ad")
    ax.set_axisbelow(True)
    if not ax.collections or not hasattr(ax.collections[0], "levels"):
        ax.grid(color=FAINT, linewidth=0.7)
    for axis in (ax.xaxis, ax.yaxis):
        _plain_numbers(axis)
    return ax


class _Grouped(ScalarFormatter):
    """120,000 rather than 1.2 with a factor in the corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        grouped = self.axis is not None and max(map(abs, self.axis.get_view_interval())) >= 1e4
        digits = text.lstrip("−-")
        return text.replace(digits, f"{int(digits):,}") if grouped and digits.isdigit() else text


def _plain_numbers(axis: Axis) -> None:
    if type(axis.get_major_formatter()) is ScalarFormatter:
        low, high = axis.get_view_interval()
        size = max(abs(low), abs(high))
        formatter = _Grouped(useOffset=bool(abs(high - low) < 1e-5 * size))
        formatter.set_powerlimits((-4, 9))
        axis.set_major_formatter(formatter)
        if size >= 1e4 and axis.axis_name == "x":  # type: ignore[attr-defined]
            axis.axes.locator_params("x", nbins=5 if axis.axes.bbox.width > 4 * axis.figure.dpi else 3)


def render(picture: Axes | Figure, format: str = "png", dpi: float = 150) -> bytes:
    """The bytes of an image of the whole figure."""
    figure = picture.get_figure(root=True)
    assert figure is not None
    if format not in (formats := figure.canvas.get_supported_filetypes()):
        raise UsageError(f"Cannot draw in the format {format!r}. Use one of {', '.join(formats)}.")
    buffer = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    figure.savefig(buffer, format=format, dpi=dpi, **({"metadata": undated} if undated else {}))
    return buffer.getvalue()


def save(picture: Axes | Figure | Animation, path: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Write all of the file or none, in the format of its suffix, and never over one of `inputs`."""
    suffix = Path(path).suffix.lower()
    if isinstance(picture, Animation) and suffix != ".gif":
        raise UsageError(f"An animation is saved as .gif, not as {str(path)!r}.")
    with atomic_write(path, inputs) as scratch:
        if isinstance(picture, Animation):
            picture.save(scratch, PillowWriter(FRAMES_A_SECOND), dpi=90)
        else:
            scratch.write_bytes(render(picture, suffix[1:]))
    return Path(path)
