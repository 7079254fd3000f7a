"""The loss by iteration."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steadfit.analysis.leaderboard import Comparison
from steadfit.analysis.tuning import DescentTuning, Sweep
from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.core.wording import counted, number
from steadfit.losses import Loss
from steadfit.models.knn import KNN
from steadfit.models.linear import Fit
from steadfit.present.palette import BLUE, COLOURS, RED
from steadfit.present.plots.canvas import Key, axes_or_new, finish, logarithmic, stroke, tick_text
from steadfit.present.plots.points import sample_note, within_reach
from steadfit.present.plots.results import check_result
from steadfit.solvers import History, Status
from steadfit.solvers.iterative.grid import GridSearch
from steadfit.solvers.iterative.sgd import SGD

SCORED = 20_000  # rows on which k-NN's training loss is measured
CEILING = 100.0  # a diverging loss is followed to this multiple of the largest first loss
MAX_KEY = 16
CHOSEN = "chosen"


def learning_curve(
    fit: Fit | DescentTuning | Comparison, knn: KNN | float | None = None, ax: Axes | None = None
) -> Axes:
    """The loss summed over the rows (e'e / 2 for MSE) by iteration, with k-NN's loss as a level.

    `knn` is a model of the same rows, or its summed loss. A comparison brings its own.
    """
    levels: list[tuple[str, float]] = []
    for rival in fit.entries if isinstance(fit, Comparison) else ():
        if rival.kind == "knn":
            levels = _levels(int(rival.hyperparameters["k"]), rival.training_loss, rival.held_out_loss)
    fit, notes = descent_of(fit)
    weight = fit.n_rows if fit.problem is None else fit.problem.moments.weight
    if isinstance(knn, KNN):
        (residuals, weights), errors = knn.training_residuals(SCORED), knn.errors
        training = np.average(fit.loss.value(residuals), weights=weights)
        held_out = np.average(fit.loss.value(errors.residuals), weights=errors.weights)
        levels = _levels(knn.k, weight * float(training), weight * float(held_out))
        notes.append("k-NN's loss is estimated from a sample of the rows." * (len(residuals) < knn.n_rows))
    elif knn is not None:
        levels = [("k-NN", float(knn))]

    with np.errstate(over="ignore"):
        losses = history_of(fit).loss * weight
    ax = axes_or_new(ax)
    scale_for(ax, [losses], [level for _, level in levels])
    step = getattr(fit.solver, "step", None)
    label = method_of(fit) + (f", step {step:.3g}" if step else "") + f": {number(losses[-1])}"
    key = [(curve(ax, losses, color=BLUE, linewidth=1.9), label)]
    for (name, level), dashes in zip(levels, ("--", ":"), strict=False):
        key.append((ax.axhline(level, color=RED, linestyle=dashes, lw=1.5), f"{name}: {number(level)}"))
    summed = "loss, e'e / 2" if fit.loss.exact_form == "squared" else f"summed loss ({fit.loss.name})"
    return finish(ax, "Learning curve", unit_of(fit), summed, [outcome(fit), *notes], key, "inside")


def _levels(k: int, training: float, held_out: float) -> list[tuple[str, float]]:
    return [(f"k-NN, k = {k}", training), ("k-NN on held-out rows", held_out)]


def sweep(result: Sweep, ax: Axes | None = None) -> Axes:
    """The learning curve of each step and start of `sf.sweep`."""
    check_result(result, Sweep)
    runs = [
        (history_of(fit).loss, f"{label}: {fit.status}")
        for fit, label in zip(result.fits, sweep_labels(result), strict=True)
    ]
    what = "step" if len(set(result.starts)) == 1 else "start" if len(set(result.steps)) == 1 else "run"
    return _family(axes_or_new(ax), f"The loss for each {what}", result.fits[0].loss, runs, [])


def step_trials(tuning: DescentTuning, ax: Axes | None = None) -> Axes:
    """The runs of `sf.tune_descent` at each power of ten, and at the step that it chose."""
    check_result(tuning, DescentTuning)
    trials = [
        trial
        for trial in tuning.trials
        if len(tuning.trials) <= 7 or trial.step == tuning.step or f"{trial.step:.2e}".startswith("1.00")
    ]
    worst = [trial for trial in tuning.trials if trial.status is Status.DIVERGED][:1]
    runs = [
        (trial.losses, f"step {trial.step:.3g}: {CHOSEN if trial.step == tuning.step else trial.status}")
        for trial in dict.fromkeys(sorted(trials + worst, key=lambda trial: trial.step))
    ]
    shown = f"{len(runs)} of {counted(len(tuning.trials), 'trial')}. Each stops once it cannot beat the best."
    notes = [shown, sample_note(tuning.trial_rows, tuning.fit.n_rows)]
    return _family(axes_or_new(ax), "The steps that were tried", tuning.fit.loss, runs, notes)


def _family(ax: Axes, title: str, loss: Loss, runs: list[tuple[Floats, str]], notes: list[str]) -> Axes:
    scale_for(ax, [losses for losses, _ in runs])
    key: Key = [
        (curve(ax, losses, **run_style(k, len(runs))), label) for k, (losses, label) in enumerate(runs)
    ]
    for line, label in key:
        if label.endswith(CHOSEN):
            line.set(color=RED, linestyle="-", linewidth=2.2, zorder=3)
    return finish(ax, title, "iteration", mean_loss(loss), notes, thinned(key), "beside")


def run_style(index: int, total: int) -> dict[str, Any]:
    if total <= len(COLOURS):
        return stroke(index)
    return {"color": colormaps["viridis"](0.9 * index / total), "linewidth": 1.3}


def thinned(key: Key) -> Key:
    return key[:: ceil(len(key) / MAX_KEY)]


def sweep_labels(result: Sweep) -> list[str]:
    """What tells each run from the others."""
    steps = [f"step {step:.3g}" for step in result.steps]
    if len(set(result.starts)) == 1:
        return steps
    starts = [f"from ({_point(start)})" for start in result.starts]
    return starts if len(set(result.steps)) == 1 else list(map(" ".join, zip(steps, starts, strict=True)))


def _point(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.4g}" for value in values[:3]) + (", …" if len(values) > 3 else "")


def curve(ax: Axes, losses: Floats, **style: Any) -> Artist:
    return ax.plot(
        within_reach(ax, losses), marker="o" if len(losses) <= 21 else "", markersize=3.5, **style
    )[0]


def scale_for(ax: Axes, runs: Sequence[Floats], levels: Sequence[float] = ()) -> None:
    """A logarithmic scale where the losses span decades, cut off above any that diverge."""
    values = np.concatenate(runs)
    ceiling = CEILING * max(abs(run[0]) for run in runs) or np.inf
    values = np.append(np.minimum(values[~np.isnan(values)], ceiling), levels)
    values = values[np.isfinite(values)]
    low, high = float(values.min()), float(values.max())
    least = float(values[values > 1e-12 * high].min(initial=np.inf))
    if min(levels, default=1) == 0 == low and high > 6 * least:  # k-NN's training loss at k = 1
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.4)
        ax.set_ylim(-0.02 * least, 1.3 * high)
        ax.yaxis.set_major_formatter(tick_text)
    elif min(levels, default=1) > 0 and low >= 0 and high > 6 * low:
        low = max(low, 1e-12 * high)
        margin = (high / low) ** 0.05
        ax.set(yscale="log", ylim=(low / margin, high * margin))
        logarithmic(ax.yaxis)
    else:
        margin = 0.06 * (high - low) if high - low > 1e-9 * abs(high) else 0.05 * abs(high) or 1.0
        ax.set_ylim(low - margin, high + margin)
    longest = max(runs, key=len)
    early = longest[len(longest) // 30]
    if len(longest) > 200 and (len(runs) > 1 or early - longest.min() < 0.1 * (longest[0] - early)):
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)  # or the whole fall would be one upright line
        ax.set_xlim(-0.2, 1.1 * len(longest))
        ax.xaxis.set_major_formatter(tick_text)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def descent_of(result: Fit | DescentTuning | Comparison) -> tuple[Fit, list[str]]:
    """The fit inside a result, and a note if it saw only a sample."""
    check_result(result, Fit, DescentTuning, Comparison)
    if isinstance(result, Fit | DescentTuning):
        return (result if isinstance(result, Fit) else result.fit), []
    for entry in result.entries:
        if entry.kind == "descent" and isinstance(entry.model, Fit):
            return entry.model, [sample_note(result.n_rows, result.n_total)]
    raise DataError("This comparison has no gradient descent to draw.")


def history_of(fit: Fit) -> History:
    if fit.solution.history is None:
        raise DataError("This fit has no steps to draw. Fit with solver=sf.GradientDescent().")
    return fit.solution.history


def method_of(fit: Fit) -> str:
    names: dict[type, str] = {SGD: "SGD", GridSearch: "grid search"}
    return names.get(type(fit.solver), "gradient descent")


def unit_of(fit: Fit) -> str:
    if isinstance(fit.solver, SGD):
        settings = fit.solver.step, fit.solver.epochs, fit.solver.batch_size
        return "step" if fit.solver.iterations is not None else "epoch" if any(settings) else "round"
    return "zoom" if isinstance(fit.solver, GridSearch) else "iteration"


def outcome(fit: Fit) -> str:
    steps, stable = len(history_of(fit)) - 1, fit.details.get("largest_stable_step")
    taken = steps if fit.details.get("converged_at") is None else fit.details["converged_at"]
    words = fit.status.capitalize() + f" after {counted(taken, unit_of(fit))}" * bool(taken) + "."
    given = getattr(fit.solver, "step", None)
    return f"{words} The largest stable step is {stable:.3g}." if stable and given else words


def mean_loss(loss: Loss) -> str:
    return "mean loss, e'e / 2N" if loss.exact_form == "squared" else f"mean loss ({loss.name})"
