"""The loss by iteration."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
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
from steadfit.present.palette import COLOURS, RED
from steadfit.present.plots.chart import Chart, check_result, logarithmic, sample_note, stroke, tick_text
from steadfit.present.plots.points import within_reach
from steadfit.solvers import History, Status
from steadfit.solvers.iterative.descent import rounded_down
from steadfit.solvers.iterative.grid import GridSearch
from steadfit.solvers.iterative.sgd import SGD

SCORED = 20_000  # rows on which k-NN's training loss is measured
CEILING = 100.0  # a diverging loss is followed to this multiple of the largest first loss
MAX_NAMED = 16  # runs in a legend


def learning_curve(
    fit: Fit | DescentTuning | Comparison, knn: KNN | float | None = None, ax: Axes | None = None
) -> Axes:
    """The loss summed over the rows (e'e / 2 for MSE) by iteration, with k-NN's loss as a level.

    `knn` is a model of the same rows, or its summed loss. A comparison brings its own.
    """
    rivals = [entry for entry in fit.entries if entry.kind == "knn"] if isinstance(fit, Comparison) else []
    fit, sampling = descent_of(fit)
    chart = Chart(ax, outcome(fit), sampling)
    weight = fit.n_rows if fit.problem is None else fit.problem.moments.weight
    levels: dict[str, float] = {}
    if isinstance(knn, KNN):
        (residuals, weights), errors = knn.training_residuals(SCORED), knn.errors
        training = weight * np.average(fit.loss.value(residuals), weights=weights)
        held_out = weight * np.average(fit.loss.value(errors.residuals), weights=errors.weights)
        levels = {f"k-NN, k = {knn.k}": training, "k-NN on held-out rows": held_out}
        if len(residuals) < knn.n_rows:
            chart.notes.append("k-NN's loss is estimated from a sample of the rows.")
    elif knn is not None:
        levels = {"k-NN": float(knn)}
    elif rivals:
        rival, k = rivals[0], rivals[0].hyperparameters["k"]
        levels = {f"k-NN, k = {k}": rival.training_loss, "k-NN on held-out rows": rival.held_out_loss}

    with np.errstate(over="ignore"):
        losses = history_of(fit).loss * weight
    _scale_losses(chart.ax, [losses], list(levels.values()))
    step = getattr(fit.solver, "step", None)
    method = f"{method_of(fit)}, step {step:.3g}" if step else method_of(fit)
    _curve(chart, losses, label=f"{method}: {number(losses[-1])}", **stroke(0))
    for (name, level), dashes in zip(levels.items(), ("--", ":"), strict=False):
        chart.name(chart.ax.axhline(level, color=RED, linestyle=dashes, lw=1.5), f"{name}: {number(level)}")
    summed = "loss, e'e / 2" if fit.loss.exact_form == "squared" else f"summed loss ({fit.loss.name})"
    return chart.finish("Learning curve", unit_of(fit), summed, legend="inside")


def sweep(result: Sweep, ax: Axes | None = None) -> Axes:
    """The learning curve of each step and start of `sf.sweep`."""
    check_result(result, Sweep)
    chart, runs = Chart(ax), [history_of(fit).loss for fit in result.fits]
    _scale_losses(chart.ax, runs)
    for k, (fit, label) in enumerate(zip(result.fits, sweep_labels(result), strict=True)):
        _curve(chart, runs[k], **run_style(k, len(runs), f"{label}: {fit.status}"))
    what = "step" if len(set(result.starts)) == 1 else "start" if len(set(result.steps)) == 1 else "run"
    return chart.finish(f"The loss for each {what}", "iteration", objective(fit), legend="beside")


def step_trials(tuning: DescentTuning, ax: Axes | None = None) -> Axes:
    """The runs of `sf.tune_descent` at each power of ten, and at the step that it chose."""
    check_result(tuning, DescentTuning)
    trials = sorted(tuning.trials, key=lambda trial: trial.step)
    if len(trials) > len(COLOURS):
        diverged = [trial.step for trial in tuning.trials if trial.status is Status.DIVERGED]
        powers_of_ten = [trial.step for trial in trials if f"{trial.step:.2e}".startswith("1.00")]
        trials = [trial for trial in trials if trial.step in (tuning.step, *diverged[:1], *powers_of_ten)]
    shown = (
        f"{len(trials)} of {counted(len(tuning.trials), 'trial')}. Each stops once it cannot beat the best."
    )
    chart = Chart(ax, shown, sample_note(tuning.trial_rows, tuning.fit.n_rows))
    _scale_losses(chart.ax, [trial.losses for trial in trials])
    for k, trial in enumerate(trials):
        style = run_style(k, len(trials), f"step {trial.step:.3g}: {trial.status}")
        if trial.step == tuning.step:
            style = {"label": f"step {trial.step:.3g}: chosen", "color": RED, "linewidth": 2.2, "zorder": 3}
        _curve(chart, trial.losses, **style)
    return chart.finish("The steps that were tried", "iteration", mean_loss(tuning.fit.loss), legend="beside")


def run_style(index: int, total: int, label: str) -> dict[str, Any]:
    """Many runs take their colours from a scale, and only some of them are named."""
    if total <= len(COLOURS):
        return stroke(index) | {"label": label}
    label = "" if index % ceil(total / MAX_NAMED) else label
    return {"color": colormaps["viridis"](0.9 * index / total), "linewidth": 1.3, "label": label}


def sweep_labels(result: Sweep) -> list[str]:
    """What tells each run from the others."""
    steps = [f"step {step:.3g}" for step in result.steps]
    if len(set(result.starts)) == 1:
        return steps
    starts = [f"from ({_point(start)})" for start in result.starts]
    return starts if len(set(result.steps)) == 1 else list(map(" ".join, zip(steps, starts, strict=True)))


def _point(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.4g}" for value in values[:3]) + (", …" if len(values) > 3 else "")


def _curve(chart: Chart, losses: Floats, **style: Any) -> None:
    chart.plot(within_reach(chart.ax, losses), marker="o" if len(losses) <= 21 else "", ms=3.5, **style)


def _scale_losses(ax: Axes, runs: Sequence[Floats], levels: Sequence[float] = ()) -> None:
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


def descent_of(result: Fit | DescentTuning | Comparison) -> tuple[Fit, str]:
    """The fit inside a result, and a note if it saw only a sample."""
    check_result(result, Fit, DescentTuning, Comparison)
    if isinstance(result, Fit | DescentTuning):
        return (result if isinstance(result, Fit) else result.fit), ""
    for entry in result.entries:
        if entry.kind == "descent" and isinstance(entry.model, Fit):
            return entry.model, sample_note(result.n_rows, result.n_total)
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
    words = fit.status.capitalize() + (f" after {counted(taken, unit_of(fit))}." if taken else ".")
    given = getattr(fit.solver, "step", None)
    return f"{words} The largest stable step is {rounded_down(stable, 3):g}." if stable and given else words


def mean_loss(loss: Loss) -> str:
    return "mean loss (MSE/2)" if loss.exact_form == "squared" else f"mean loss ({loss.name})"


def objective(fit: Fit) -> str:
    return mean_loss(fit.loss) + (f" + {fit.penalty.name} penalty" if fit.penalty else "")
