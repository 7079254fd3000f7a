"""Choosing k, and choosing among models."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steadfit.analysis.leaderboard import Comparison
from steadfit.core.errors import DataError
from steadfit.core.settings import one_of
from steadfit.core.wording import number, shortened
from steadfit.models.knn import KNN
from steadfit.present.palette import BLUE, DOTS, MUTED
from steadfit.present.plots.chart import Chart, check_result, logarithmic, sample_note, stroke
from steadfit.present.plots.curves import mean_loss


def loss_by_k(model: KNN | Comparison, ax: Axes | None = None) -> Axes:
    """Training and held-out loss at each k that `sf.knn` tried."""
    check_result(model, KNN, Comparison)
    models = [model] if isinstance(model, KNN) else [e.model for e in model.entries if e.kind == "knn"]
    found = models[0] if models else None
    if not isinstance(found, KNN) or found.tuning is None:
        raise DataError("There is no tuning of k to draw. Call sf.knn without k.")
    tuning, total = found.tuning, model.n_rows if isinstance(model, KNN) else model.n_total
    chart = Chart(ax, f"Scored on {tuning.n_rows:,} of the {total:,} rows." * (tuning.n_rows < total))
    best = tuning.held_out[np.searchsorted(tuning.ks, found.k)]
    chart.plot(tuning.ks, tuning.held_out, label=f"held-out ({tuning.method})", **stroke(0))
    chart.plot(tuning.ks, tuning.training, label="training (each row is its own neighbour)", **stroke(1))
    chart.plot(found.k, best, "o", color=BLUE, mec="white", ms=8, label=f"chosen: k = {found.k}")
    if tuning.ks[-1] > 20 * tuning.ks[0]:
        chart.ax.set_xscale("log")
        logarithmic(chart.ax.xaxis)
    else:
        chart.ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return chart.finish("k-NN: loss by k", "neighbours, k", mean_loss(tuning.loss), legend="inside")


def comparison(result: Comparison, measure: str | None = None, ax: Axes | None = None) -> Axes:
    """Each model's cross-validated "mae" or "rmse", with its standard error. By default, what judged them."""
    check_result(result, Comparison)
    judged_by = "rmse" if result.judge.exact_form == "squared" else "mae"
    measure = one_of("measure", (measure or judged_by).lower(), ("mae", "rmse"))
    key = f"Blue: best by held-out {result.judge.name}, or within noise of it. Bars: one standard error."
    chart = Chart(ax, key, sample_note(result.n_rows, result.n_total))
    for row, entry in enumerate(result.entries):
        value, error = getattr(entry, measure), np.nan_to_num(getattr(entry, f"{measure}_error"))
        colour = BLUE if entry.name in (result.best, *result.tied) else DOTS
        chart.ax.errorbar(value, row, xerr=error, fmt="o", color=colour, markersize=6, capsize=3)
        figure = chart.ax.annotate(number(value), (value, row), (0, 6), textcoords="offset points")
        figure.set(size=8, color=MUTED, ha="center")
    chart.ax.margins(x=0.08)
    chart.ax.set_ylim(len(result.entries) - 0.5, -0.7)
    chart.name_ticks(chart.ax.yaxis, [shortened(entry.name, 30) for entry in result.entries])
    label = f"cross-validated {measure.upper()} of {shortened(result.target)}"
    return chart.finish("Error on held-out rows", label, "")
