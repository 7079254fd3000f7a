"""Choosing k, and choosing among models."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steadfit.analysis.choice import leaders
from steadfit.analysis.leaderboard import Comparison
from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import number, shortened
from steadfit.models.knn import KNN
from steadfit.present.palette import BLUE, DOTS, MUTED
from steadfit.present.plots.canvas import axes_or_new, finish, logarithmic, stroke
from steadfit.present.plots.curves import mean_loss
from steadfit.present.plots.lettering import name_ticks
from steadfit.present.plots.points import sample_note
from steadfit.present.plots.results import check_result


def loss_by_k(model: KNN | Comparison, ax: Axes | None = None) -> Axes:
    """Training and held-out loss at each k that `sf.knn` tried."""
    check_result(model, KNN, Comparison)
    models = [model] if isinstance(model, KNN) else [e.model for e in model.entries if e.kind == "knn"]
    found = models[0] if models else None
    if not isinstance(found, KNN) or found.tuning is None:
        raise DataError("There is no tuning of k to draw. Call sf.knn without k.")
    tuning, total = found.tuning, model.n_rows if isinstance(model, KNN) else model.n_total
    ax = axes_or_new(ax)
    best = tuning.held_out[np.searchsorted(tuning.ks, found.k)]
    key = [
        (ax.plot(tuning.ks, tuning.held_out, **stroke(0))[0], f"held-out ({tuning.method})"),
        (ax.plot(tuning.ks, tuning.training, **stroke(1))[0], "training (each row is its own neighbour)"),
        (ax.plot(found.k, best, "o", color=BLUE, mec="white", ms=8)[0], f"chosen: k = {found.k}"),
    ]
    if tuning.ks[-1] > 20 * tuning.ks[0]:
        ax.set_xscale("log")
        logarithmic(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    notes = [sample_note(tuning.n_rows, total, " was scored")]
    return finish(ax, "k-NN: loss by k", "neighbours, k", mean_loss(tuning.loss), notes, key, "inside")


def comparison(result: Comparison, measure: str | None = None, ax: Axes | None = None) -> Axes:
    """Each model's cross-validated "mae" or "rmse", with its standard error. By default, what judged them."""
    check_result(result, Comparison)
    measure = (measure or ("rmse" if result.judge.exact_form == "squared" else "mae")).lower()
    if measure not in ("mae", "rmse"):
        raise UsageError(f"measure must be 'mae' or 'rmse', not {measure!r}.")
    ax = axes_or_new(ax)
    for row, entry in enumerate(result.entries):
        value, error = getattr(entry, measure), np.nan_to_num(getattr(entry, f"{measure}_error"))
        colour = BLUE if entry.name in leaders(result) else DOTS
        ax.errorbar(value, row, xerr=error, fmt="o", color=colour, markersize=6, capsize=3)
        place = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
        ax.annotate(number(value), (value, row), size=8, color=MUTED, **place)  # type: ignore[arg-type]
    ax.margins(x=0.08)
    ax.set_ylim(len(result.entries) - 0.5, -0.7)
    notes = [
        f"Blue: best by held-out {result.judge.name}, or within noise of it. Bars: one standard error.",
        sample_note(result.n_rows, result.n_total),
        name_ticks(ax.yaxis, [shortened(entry.name, 30) for entry in result.entries]),
    ]
    label = f"cross-validated {measure.upper()} of {shortened(result.target)}"
    return finish(ax, "Error on held-out rows", label, "", notes)
