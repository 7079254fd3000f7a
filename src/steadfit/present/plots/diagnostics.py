"""What the residuals say about a fit."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.core.wording import counted, shortened
from steadfit.inference.influence import Influence
from steadfit.models.linear import Fit
from steadfit.present.limits import limits
from steadfit.present.palette import BLUE, MUTED
from steadfit.present.plots.canvas import axes_or_new, finish, logarithmic
from steadfit.present.plots.points import MAX_POINTS, dots, frame, name_points, sample_note
from steadfit.present.plots.results import check_result
from steadfit.rows.base import uniform

MAX_ROWS = 2_000_000  # whose figures are worked out; more are sampled
EXTREMES = 100  # rows drawn beside a sample, because they matter most
NAMED = 5
PER_BIN = 25  # the fewest rows behind a point of the running line


class _Rows(NamedTuple):
    figures: Influence
    n_total: int

    @classmethod
    def of(cls, fit: Fit) -> "_Rows":
        check_result(fit, Fit)
        return cls(fit.influence(MAX_ROWS if fit.n_rows > MAX_ROWS else None), fit.n_rows)

    def shown(self, importance: Floats, what: str) -> tuple[Ints, str]:
        """The positions to draw, and a note if they are not all."""
        n = len(importance)
        if n <= MAX_POINTS:
            return np.arange(n), ""
        sample = np.argpartition(uniform(self.figures.ids, 2), MAX_POINTS)[:MAX_POINTS]
        extremes = np.argpartition(-importance, EXTREMES)[:EXTREMES]
        among = f" among {n:,}" * (n < self.n_total)
        note = sample_note(MAX_POINTS, self.n_total, f", and the {EXTREMES} {what}{among}")
        return np.union1d(sample, extremes), note

    def need_noise(self) -> None:
        if not np.isfinite(self.figures.standardised).any():
            raise DataError("The fit is perfect, so its residuals have no spread to draw.")


def residuals(fit: Fit, ax: Axes | None = None) -> Axes:
    """Residuals against fitted values. A bend means a missing term, and a fan means uneven noise."""
    rows = _Rows.of(fit)
    fitted, residual = rows.figures.fitted, rows.figures.residual
    shown, note = rows.shown(np.abs(residual), "largest residuals")
    ax = axes_or_new(ax)
    notes = [note, frame(ax, fitted[shown], residual[shown], scale=limits(residual[shown]))]
    dots(ax, fitted[shown], residual[shown])
    ax.axhline(0, color=MUTED, linewidth=0.9)
    key = []
    if (bins := min(len(fitted) // PER_BIN, 20)) >= 3:
        by_mean = fit.loss.exact_form == "squared"
        every = np.flatnonzero(uniform(rows.figures.ids, 3) < 10 * MAX_POINTS / len(fitted))
        x, y = _running(fitted[every], residual[every], bins, by_mean)
        band = ax.fill_between(x, y[0], y[2], color=BLUE, alpha=0.13, linewidth=0, zorder=1)
        middle = ax.plot(x, y[1], color=BLUE, linewidth=1.9)[0]
        key = [(middle, f"running {'mean' if by_mean else 'median'}"), (band, "central 80%")]
    target = shortened(fit.encoding.target)
    return finish(ax, f"Residuals of the {fit.loss.name} fit", f"fitted {target}", "residual", notes, key)


def _running(x: Floats, y: Floats, bins: int, by_mean: bool) -> tuple[Floats, Floats]:
    """The 10% point, middle and 90% point of y in bins of x. Rows with equal x share a bin."""
    which = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    members = [which == k for k in np.unique(which)]
    heights = np.transpose([np.quantile(y[member], [0.1, 0.5, 0.9]) for member in members])
    if by_mean:
        heights[1] = [y[member].mean() for member in members]
    return np.array([np.median(x[member]) for member in members]), heights


def qq(fit: Fit, ax: Axes | None = None) -> Axes:
    """Standardised residuals against Gaussian quantiles. Ends that leave the line are heavy tails."""
    rows = _Rows.of(fit)
    rows.need_noise()
    ordered = np.sort(rows.figures.standardised[np.isfinite(rows.figures.standardised)])
    n = len(ordered)
    ranks = np.arange(n)
    if n > 2_000:  # the middle is a solid line anyway
        tail = np.geomspace(1, n / 2, 1_000).astype(np.int64) - 1
        ranks = np.union1d(tail, n - 1 - tail)
    x, y = ndtri((ranks + 0.5) / n), ordered[ranks]
    ax = axes_or_new(ax)
    notes = [sample_note(len(rows.figures.ids), fit.n_rows)]
    ax.plot(x, y, "o", color=MUTED, markersize=3.5, mew=0, alpha=0.7)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    low, high = np.quantile(ordered, [0.25, 0.75])
    ends = np.array(ax.get_xlim())
    line = ax.plot(ends, (low + high) / 2 + ends * (high - low) / (2 * ndtri(0.75)), color=BLUE, lw=1.5)[0]
    title, key = f"Q-Q plot of the {fit.loss.name} fit", [(line, "Gaussian noise with the same quartiles")]
    return finish(ax, title, "Gaussian quantile", "standardised residual", notes, key)


def influence(fit: Fit, ax: Axes | None = None) -> Axes:
    """Standardised residuals against leverage, naming the rows with the largest Cook's distance."""
    rows = _Rows.of(fit)
    rows.need_noise()
    figures = rows.figures
    x, y, alone = figures.leverage, figures.standardised, np.isnan(figures.standardised)
    shown, note = rows.shown(np.nan_to_num(figures.cooks), "most influential")
    shown, worst = shown[~alone[shown]], figures.worst(NAMED)
    worst = worst[~alone[worst]]
    ax = axes_or_new(ax)
    if x[shown].max() > 50 * np.median(x[shown]) and x[shown].min() > 0:
        ax.set_xscale("log")
    ax.update_datalim(np.column_stack([x[shown], y[shown]]))
    ax.autoscale_view()
    if ax.get_xscale() == "log":
        logarithmic(ax.xaxis)
    ax.axhline(0, color=MUTED, linewidth=0.9)
    dots(ax, x[shown], y[shown])
    key = [
        (dots(ax, x[worst], y[worst], True), f"largest Cook's distances, up to {figures.cooks[worst[0]]:.2g}")
    ]
    assert fit.dataset is not None
    name_points(ax, x[worst], y[worst], [fit.dataset.place(int(label)) for label in figures.ids[worst]])
    notes = [note, f"Not drawn: {counted(int(alone.sum()), 'row')} with leverage 1." * bool(alone.any())]
    return finish(
        ax, f"Influence on the {fit.loss.name} fit", "leverage", "standardised residual", notes, key
    )
