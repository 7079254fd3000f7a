"""Pictures of fits and searches. Each takes Matplotlib axes as `ax` and returns them.

Without `ax` a plot opens a pyplot figure. With `ax=new_axes()` it needs no display and no global state.
"""

from steadfit.core.files import check_folder
from steadfit.present.plots.canvas import new_axes, new_figure, render, save
from steadfit.present.plots.curves import learning_curve, step_trials, sweep
from steadfit.present.plots.data import effects, lines, quantile_band
from steadfit.present.plots.diagnostics import influence, qq, residuals
from steadfit.present.plots.effect import effect
from steadfit.present.plots.folder import write
from steadfit.present.plots.marked import suspects
from steadfit.present.plots.models import comparison, loss_by_k
from steadfit.present.plots.path import loss_by_strength, path
from steadfit.present.plots.search import animate, contours, sweep_paths

__all__ = [
    "animate",
    "check_folder",
    "comparison",
    "contours",
    "effect",
    "effects",
    "influence",
    "learning_curve",
    "lines",
    "loss_by_k",
    "loss_by_strength",
    "new_axes",
    "new_figure",
    "path",
    "qq",
    "quantile_band",
    "render",
    "residuals",
    "save",
    "step_trials",
    "suspects",
    "sweep",
    "sweep_paths",
    "write",
]
