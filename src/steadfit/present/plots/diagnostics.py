"""What the residuals say about a fit."""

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
from steadfit.present.plots.chart import Chart, check_result, fit_name, logarithmic, sample_note
from steadfit.present.plots.points import MAX_POINTS, dots, name_points
from steadfit.rows.base import uniform

MAX_ROWS, MAX_CELLS = 2_000_000, 20_000_000  # whose figures are worked out; more are sampled
EXTREMES = 100  # rows drawn beside a sample, because they matter most
NAMED = 5
PER_BIN = 25  # the fewest rows behind a point of the running line


def residuals(fit: Fit, ax: Axes | None = None) -> Axes:
    """Residuals against fitted values. A bend means a missing term, and a fan means uneven noise."""
    check_result(fit, Fit)
    rows = fit.checked_training().rows.sample(min(MAX_ROWS, MAX_CELLS // (1 + len(fit.encoding.terms))))
    misses = rows.residual(fit.solution.beta)
    if not np.isfinite(misses).all():
        raise DataError("The fit diverged, so it has no residuals to draw.")
    fitted = rows.y - misses
    shown, note = _shown(fit, rows.ids, np.abs(misses), "largest residuals")
    chart, x, y = Chart(ax, note), fitted[shown], misses[shown]
    chart.ax.set(xlim=limits(x, tight=True), ylim=limits(y))
    dots(chart, x, y)
    chart.ax.axhline(0, color=MUTED, linewidth=0.9)
    if (bins := min(len(rows.ids) // PER_BIN, 20)) >= 3:
        sample = uniform(rows.ids, 3) < 10 * MAX_POINTS / len(rows.ids)
        _running(chart, fitted[sample], misses[sample], bins, fit.loss.exact_form == "squared")
    target = shortened(fit.encoding.response)
    return chart.finish(f"Residuals of {fit_name(fit)}", f"fitted {target}", "residual")


def _running(chart: Chart, x: Floats, y: Floats, bins: int, by_mean: bool) -> None:
    """The middle and the central 80% of y in bins of x. Rows with equal x share a bin."""
    which = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    members = [which == k for k in np.unique(which)]
    centres = [np.median(x[member]) for member in members]
    low, median, high = np.transpose([np.quantile(y[member], [0.1, 0.5, 0.9]) for member in members])
    middle, label = ([y[member].mean() for member in members], "mean") if by_mean else (median, "median")
    chart.plot(centres, middle, color=BLUE, linewidth=1.9, label=f"running {label}")
    band = chart.ax.fill_between(centres, low, high, color=BLUE, alpha=0.13, linewidth=0, zorder=1)
    chart.name(band, "central 80%")


def qq(fit: Fit, ax: Axes | None = None) -> Axes:
    """Standardised residuals against Gaussian quantiles. Ends that leave the line are heavy tails."""
    rows = _rows(fit)
    ordered = np.sort(rows.standardised[np.isfinite(rows.standardised)])
    n = len(ordered)
    ranks = np.arange(n)
    if n > 2_000:  # the middle is a solid line anyway
        tail = np.geomspace(1, n / 2, 1_000).astype(np.int64) - 1
        ranks = np.union1d(tail, n - 1 - tail)
    chart = Chart(ax, sample_note(len(rows.ids), fit.n_rows))
    chart.plot(ndtri((ranks + 0.5) / n), ordered[ranks], "o", color=MUTED, markersize=3.5, mew=0, alpha=0.7)
    ends = np.array(chart.ax.get_xlim())
    chart.ax.set(xlim=ends, ylim=chart.ax.get_ylim())  # the line is not to widen them
    low, high = np.quantile(ordered, [0.25, 0.75])
    gaussian = (low + high) / 2 + ends * (high - low) / (2 * ndtri(0.75))
    chart.plot(ends, gaussian, color=BLUE, lw=1.5, label="Gaussian noise with the same quartiles")
    return chart.finish(f"Q-Q plot of {fit_name(fit)}", "Gaussian quantile", "standardised residual")


def influence(fit: Fit, ax: Axes | None = None) -> Axes:
    """Standardised residuals against leverage, naming the rows with the largest Cook's distance."""
    rows = _rows(fit)
    x, y, alone = rows.leverage, rows.standardised, np.isnan(rows.standardised)
    shown, note = _shown(fit, rows.ids, np.nan_to_num(rows.cooks), "most influential")
    shown, worst = (each[~alone[each]] for each in (shown, rows.worst(NAMED)))
    chart = Chart(ax, note)
    if alone.any():
        chart.notes.append(f"Not drawn: {counted(int(alone.sum()), 'row')} with leverage 1.")
    chart.ax.update_datalim(np.column_stack([x[shown], y[shown]]))
    chart.ax.autoscale_view()
    if x[shown].max() > 50 * np.median(x[shown]) and x[shown].min() > 0:
        chart.ax.set_xscale("log")
        logarithmic(chart.ax.xaxis)
    chart.ax.axhline(0, color=MUTED, linewidth=0.9)
    dots(chart, x[shown], y[shown])
    marks = dots(chart, x[worst], y[worst], marked=True)
    chart.name(marks, f"largest Cook's distances, up to {rows.cooks[worst[0]]:.2g}")
    assert fit.dataset is not None
    name_points(chart, x[worst], y[worst], [fit.dataset.place(int(each)) for each in rows.ids[worst]])
    return chart.finish(f"Influence on {fit_name(fit)}", "leverage", "standardised residual")


def _rows(fit: Fit) -> Influence:
    check_result(fit, Fit)
    rows = fit.influence(MAX_ROWS if fit.n_rows > MAX_ROWS else None)
    if not np.isfinite(rows.standardised).any():
        raise DataError("The fit is perfect, so its residuals have no spread to draw.")
    return rows


def _shown(fit: Fit, ids: Ints, importance: Floats, what: str) -> tuple[Ints, str]:
    """The positions to draw, and a note if they are not all."""
    n = len(importance)
    if n <= MAX_POINTS:
        return np.arange(n), ""
    sample = np.argpartition(uniform(ids, 2), MAX_POINTS)[:MAX_POINTS]
    extremes = np.argpartition(-importance, EXTREMES)[:EXTREMES]
    among = f" among {n:,}" if n < fit.n_rows else ""
    note = sample_note(MAX_POINTS, fit.n_rows, f", and the {EXTREMES} {what}{among}")
    return np.union1d(sample, extremes), note
