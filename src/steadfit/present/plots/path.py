"""What a penalty does to the coefficients as it weakens, and how its strength was chosen."""

import numpy as np
from matplotlib.axes import Axes

from steadfit.core.errors import DataError
from steadfit.core.wording import counted, number, shortened
from steadfit.models.linear import Fit
from steadfit.present.palette import BLUE, COLOURS, DOTS, MUTED
from steadfit.present.plots.chart import Chart, check_result, sample_note, stroke
from steadfit.present.plots.curves import mean_loss
from steadfit.solvers.tuning.path import MAX_KEPT, Path

STRENGTH = "strength (weaker to the right)"
SCHEMES = {"group": ", each with whole groups", "time": ", each trained on the past"}


def path(fit: Fit, ax: Axes | None = None) -> Axes:
    """Each penalised coefficient at each strength that was tried. The largest are named."""
    tried, name = _path_of(fit)
    penalised = np.flatnonzero(tried.deviations)
    sizes = tried.coef[:, penalised] * tried.deviations[penalised]
    order = np.lexsort((-np.abs(sizes).max(axis=0), -np.abs(sizes[tried.best])))
    chart = Chart(ax, f"The chosen strength keeps {counted(tried.n_nonzero[tried.best], 'coefficient')}.")
    if len(tried.columns) == MAX_KEPT < len(fit.encoding.names):
        chart.notes.append(f"The largest {MAX_KEPT} are drawn.")
    chart.ax.plot(tried.strengths, sizes[:, order[len(COLOURS) :]], color=DOTS, linewidth=0.6, alpha=0.6)
    for k, j in enumerate(order[: len(COLOURS)]):
        label = shortened(fit.encoding.names[tried.columns[penalised[j]]], 24)
        chart.plot(tried.strengths, sizes[:, j], label=label, **stroke(k))
    _mark_strengths(chart, tried)
    ylabel = "coefficient × the deviation of its column"
    return chart.finish(f"The path of the {name}", STRENGTH, ylabel, legend="beside")


def loss_by_strength(fit: Fit, ax: Axes | None = None) -> Axes:
    """The held-out loss at each strength that was tried, with its standard error."""
    tried, name = _path_of(fit)
    key = f"{tried.folds} folds{SCHEMES.get(tried.scheme, '')}. Band: one standard error."
    chart = Chart(ax, key, sample_note(tried.n_rows, fit.n_rows, " was scored"))
    low, high = tried.held_out - tried.stderr, tried.held_out + tried.stderr
    chart.ax.fill_between(tried.strengths, low, high, color=BLUE, alpha=0.15, linewidth=0)
    chart.plot(tried.strengths, tried.held_out, label="held-out", **stroke(0))
    _mark_strengths(chart, tried)
    return chart.finish(f"Tuning the {name}", STRENGTH, mean_loss(fit.loss), legend="inside")


def _path_of(fit: Fit) -> tuple[Path, str]:
    check_result(fit, Fit)
    if fit.path is None or fit.penalty is None:
        raise DataError(
            "There is no path to draw. Fit with a penalty and no strength, such as penalty='lasso'."
        )
    return fit.path, fit.penalty.name


def _mark_strengths(chart: Chart, tried: Path) -> None:
    chosen = tried.strengths[tried.best]
    chart.name(
        chart.ax.axvline(chosen, color=MUTED, linewidth=1, linestyle=":"), f"chosen: {number(chosen, 3)}"
    )
    chart.ax.set(xscale="log", xlim=tried.strengths[[0, -1]])
