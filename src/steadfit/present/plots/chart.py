"""What every plot shares: the check of its argument, the look of its axes, its legend and its notes."""

import textwrap
from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, ScalarFormatter

from steadfit.core.errors import UsageError
from steadfit.core.wording import number, printable, shortened
from steadfit.models.linear import Fit
from steadfit.present.fonts import borrow_fonts
from steadfit.present.palette import COLOURS, FAINT, MUTED
from steadfit.present.plots.canvas import pyplot_figure

DASHES = ("-", "--", "-.", ":")
NOTE_SIZE = 8  # points
RESPELT = "Characters that no installed font has are spelt as \\u codes."
LEGEND: dict[str, Any] = {"fontsize": 8.5, "handletextpad": 0.5, "columnspacing": 1.2, "edgecolor": FAINT}
ABOVE = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.3, "borderpad": 0}
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
MAKERS = {"Comparison": "compare", "DescentTuning": "tune_descent"}  # the others go by their class's name

Place = Literal["above", "inside", "beside", "nowhere"]  # of a legend; above, it hides no point


def check_result(result: object, *kinds: type) -> None:
    """Tell a user who hands a plot the wrong result which one it draws."""
    if not isinstance(result, kinds):
        makers = " or ".join(f"sf.{MAKERS.get(kind.__name__, kind.__name__.lower())}" for kind in kinds)
        raise UsageError(f"Pass a result of {makers}, not {type(result).__name__}.")


class Chart:
    """Axes being drawn on. It gathers the legend's entries and the notes, and `finish` lays them out."""

    def __init__(self, ax: Axes | None, *notes: str) -> None:
        self.ax = ax or pyplot_figure().add_subplot()
        self.notes = list(notes)  # for under the title; empty ones and repeats are skipped
        self.entries: list[Artist] = []

    @property
    def inches(self) -> float:
        """The width of the axes."""
        return self.ax.bbox.width / self.ax.figure.dpi

    def plot(self, *data: Any, label: str = "", **style: Any) -> Line2D:
        (line,) = self.ax.plot(*data, **style)
        self.name(line, label)
        return line

    def name(self, artist: Artist, label: str) -> None:
        """Enter an artist in the legend, unless the label is empty."""
        if label:
            artist.set_label(label)
            self.entries.append(artist)

    def inscribe(self, text: Text, words: str) -> None:
        """Users' names stay text: never read as mathematics or TeX, and never short of a character."""
        words = "\n".join(map(printable, words.split("\n")))
        lacking = borrow_fonts(text, words.replace("\n", ""))
        codes = {ord(character): ascii(character)[1:-1] for character in lacking}
        text.set(text=words.translate(codes), parse_math=False, usetex=False)
        if lacking:
            self.notes.append(RESPELT)

    def name_ticks(self, axis: Axis, names: Sequence[str], **style: Any) -> None:
        """Ticks at 0, 1, 2 and so on."""
        axis.set_ticks(range(len(names)), names, **style)
        ticks = axis.get_major_ticks()
        for tick, name in zip(ticks, names, strict=True):
            self.inscribe(tick.label1, name)
            self.inscribe(tick.label2, name)  # on the far side, should the user turn it on
        axis.set_ticklabels([tick.label1.get_text() for tick in ticks])

    def legend(self, owner: Axes | Figure, **layout: Any) -> None:
        legend = owner.legend(handles=self.entries, **LEGEND, **layout)
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True):
            self.inscribe(text, text.get_text())
            if isinstance(handle, Line2D) and handle.get_linestyle() == "None":  # a crowd's dots are faint
                handle.set(alpha=1, markersize=max(handle.get_markersize(), 4))

    def finish(self, title: str, xlabel: str, ylabel: str, legend: Place = "above") -> Axes:
        """Letter the axes. The legend, the notes and the title stack up above them, wrapped to fit."""
        ax = self.ax
        # In points, less what the layout will give to a legend or to long names at the side.
        width = 72 * self.inches - 5 * max(_longest_tick(ax.yaxis) - 12, 0) - 100 * (legend == "beside")
        height = 5.0
        if self.entries and legend == "above":
            columns = _columns([str(entry.get_label()) for entry in self.entries], width)
            self.legend(ax, ncols=columns, frameon=False, **ABOVE)
            height += 13 * ceil(len(self.entries) / columns)
        elif self.entries and legend == "beside":
            self.legend(ax, frameon=False, **BESIDE)
        elif self.entries and legend == "inside":
            self.legend(ax, loc="best")
        upright = 72 * ax.bbox.height / ax.figure.dpi
        for axis, words, room in (ax.xaxis, xlabel, width), (ax.yaxis, ylabel, upright):
            axis.label.set_fontsize(9.5)
            self.inscribe(axis.label, textwrap.fill(shortened(words), max(int(room / 5.6), 28)))

        if lines := wrapped(self.notes, max(int(width / (0.49 * NOTE_SIZE)), 20)):
            note = ax.annotate("", (0, 1), (0, height), "axes fraction", "offset points", va="bottom")
            note.set(size=NOTE_SIZE, color=MUTED)
            self.inscribe(note, "\n".join(lines))
            height += 1.25 * NOTE_SIZE * len(lines) + 2
        heading = ax.set_title("", loc="left", fontsize=11, fontweight="bold", y=1, pad=height + 2)
        self.inscribe(heading, textwrap.fill(title, max(int(width / 6.6), 20)))
        self._style_axes()
        return ax

    def _style_axes(self) -> None:
        ax = self.ax
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color("#9aa1ad")
        ax.tick_params(which="both", labelsize=8.5, color="#9aa1ad")
        ax.xaxis.get_offset_text().set_fontsize(8.5)
        ax.set_axisbelow(True)
        if not any(isinstance(each, ContourSet) for each in ax.collections):
            ax.grid(color=FAINT, linewidth=0.7)
        for axis in ax.xaxis, ax.yaxis:
            if type(axis.get_major_formatter()) is ScalarFormatter:
                formatter = _InFull(useOffset=False)
                formatter.set_scientific(False)
                axis.set_major_formatter(formatter)
                locator = axis.get_major_locator()
                if isinstance(locator, MaxNLocator) and min(axis.get_view_interval()) > 1000:
                    locator.set_params(integer=True)  # there is no year 2007.5
                if axis is ax.xaxis and ax.get_xscale() == "linear":
                    fitting = self.inches / (0.075 * _longest_tick(axis) + 0.15)
                    ax.locator_params("x", nbins=int(np.clip(fitting, 3, 8)))


def fit_name(fit: Fit) -> str:
    return "the automatic model" if fit.choices else f"the {fit.loss.name} fit"


def wrapped(notes: Sequence[str], width: int) -> list[str]:
    return textwrap.wrap(" ".join(filter(None, dict.fromkeys(notes))), width)


def sample_note(shown: int, total: int, extra: str = "") -> str:
    return f"A sample of {shown:,} of the {total:,} rows{extra}." if shown < total else ""


def stroke(index: int) -> dict[str, Any]:
    colour, dashes = COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)]
    return {"color": colour, "linestyle": dashes, "linewidth": 1.9}


def tick_text(value: float, position: float) -> str:
    return number(value)


def logarithmic(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis whose limits are set."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 400 * low else (1,), numticks=9))
    axis.set_major_formatter(tick_text)
    axis.set_minor_formatter(NullFormatter())


def _longest_tick(axis: Axis) -> int:
    """In characters."""
    return max(map(len, axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))), default=0)


def _columns(labels: list[str], width: float) -> int:
    """The most columns of legend entries that fit in `width` points."""
    sizes = np.array([30 + 4.7 * len(label) for label in labels])
    fitting = (n for n in range(len(sizes), 1, -1) if sum(map(max, np.array_split(sizes, n))) <= width + 20)
    return next(fitting, 1)


class _InFull(ScalarFormatter):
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
