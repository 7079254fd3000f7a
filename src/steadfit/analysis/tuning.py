"""Tuning the step and the number of iterations of gradient descent, and sweeps over steps and starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf, log
from typing import Any, cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.parallel import serial_blas
from steadfit.core.progress import track
from steadfit.core.settings import whole_number
from steadfit.core.wording import counted, printable
from steadfit.data.dataset import as_dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.fitting import fit_problem
from steadfit.models.linear import Fit
from steadfit.models.preparing import problem_of, suited, with_centred_start
from steadfit.rows import ArrayRows
from steadfit.solvers import Problem, Status, solve
from steadfit.solvers.iterative.descent import GradientDescent, rounded_down
from steadfit.solvers.iterative.driver import TOLERANCE, as_finite
from steadfit.solvers.iterative.landscape import Landscape
from steadfit.text.plain import aligned

DECADES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
MAX_DECADES = 250  # tried beyond those, while the best step is at one end
REFINEMENTS = 5  # each halves the bracket round the best step, on a log scale
TRIAL_ROWS = 5_000  # a loss that takes a pass for each step is tuned on a sample of this size
SWEPT_STEPS = (0.0005, 0.005, 0.05, 0.25, 0.5, 1.0, 1.25)  # of the largest stable step


@dataclass(frozen=True, eq=False)
class Trial:
    step: float
    status: Status
    losses: Floats  # the mean loss at the start and after each step
    loss: float  # of the point that the run returns
    heights: tuple[float, float]  # of the start and that point; a wild target leaves these their digits
    error: float  # its distance from optimal, as the optimality check measures it

    @property
    def iterations(self) -> int:
        return len(self.losses) - 1


@dataclass(frozen=True, eq=False)
class DescentTuning:
    """The best step, the iterations that it needs, and the fit that `solver` gives with them."""

    step: float
    iterations: int
    solver: GradientDescent
    fit: Fit
    trials: tuple[Trial, ...]  # by step; a trial is cut short once it cannot beat the best so far
    trial_rows: int

    def summary(self) -> str:
        fit, rows = self.fit, [["Status", "Step", "Iterations", "Mean loss", ""]]
        for trial in self.trials:
            mark = "<- best" if trial.step == self.step else ""
            rows.append([trial.status, f"{trial.step:g}", f"{trial.iterations:,}", f"{trial.loss:.7g}", mark])
        sample = f" on a sample of {self.trial_rows:,} rows" if self.trial_rows < fit.n_rows else ""
        momentum = f"momentum {self.solver.momentum:g}, " if self.solver.momentum else ""
        return (
            f"Gradient descent on {printable(fit.loss.name)}: step {self.step:g}, {momentum}"
            f"{counted(self.iterations, 'iteration')}, mean loss {fit.objective:.7g}.\n"
            f"{fit.status.capitalize()}. {fit.message}\n\n"
            f"Steps tried{sample}; each stops once it cannot beat the best so far.\n{aligned(rows)}"
        )


@dataclass(frozen=True, eq=False)
class Sweep:
    """One fit for each step and start, with the start changing fastest."""

    steps: tuple[float, ...]  # for each fit
    starts: tuple[tuple[float, ...], ...]
    fits: tuple[Fit, ...]

    def summary(self) -> str:
        rows = [["Status", "Start", "Step", "Mean loss", "Converged at"]]
        for step, start, fit in zip(self.steps, self.starts, self.fits, strict=True):
            shown = ", ".join(f"{value:g}" for value in start[:4]) + (", ..." if len(start) > 4 else "")
            at = fit.details["converged_at"]
            converged_at = "" if at is None else str(at)
            rows.append([fit.status, f"({shown})", f"{step:g}", f"{fit.objective:.8g}", converged_at])
        stable = self.fits[0].details["largest_stable_step"]
        limit = f"\n\nThe largest stable step is {rounded_down(stable):g}." if stable else ""
        return aligned(rows, left=2) + limit


def tune_descent(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss = "mse",
    steps: Iterable[float] | None = None,
    max_iterations: int = 1000,
    start: Sequence[float] | None = None,
    momentum: float | None = None,
    scale: bool = True,
    tolerance: float = TOLERANCE,
    intercept: bool = True,
    **reading: Any,
) -> DescentTuning:
    """Find the step that converges in the fewest iterations, or else gets nearest in `max_iterations`.

    Without `steps` it tries 1e-5 to 1 by factors of ten, goes on past an end if the best is there,
    and refines. For a loss with corners it tunes the first of the steps that shrink. Momentum is added
    only if the columns are too correlated for any plain step to converge in time.
    """
    whole_number("max_iterations", max_iterations)
    loss, given = as_loss(loss), None if steps is None else _steps(steps)
    solver = GradientDescent(1.0, None, start, momentum=momentum or 0.0, scale=scale, tolerance=tolerance)
    dataset = as_dataset(
        data, target, features=features, weights=weights, intercept=intercept, caller=tune_descent, **reading
    )
    dataset, problem = suited(dataset, problem_of(dataset, intercept), solver)
    fit_problem(dataset, problem, loss, replace(solver, iterations=0))  # checks the loss and the start
    with serial_blas():
        whole = solver.landscape(problem, loss)
        solver = replace(solver, line_search=not whole.smooth)
        if momentum is None and given is None and whole.smooth:
            solver = replace(solver, momentum=_momentum(whole, tolerance, max_iterations))
        trying = cast(GradientDescent, with_centred_start(solver, dataset.encoding, bool(intercept)))
        search = _StepSearch(_for_trials(whole, solver), trying, max_iterations)
        for step in given or DECADES:
            search.attempt(step)
        if given is None:
            search.widen()
            search.refine()
        best = search.best
        if search.landscape is not whole:
            best = _StepSearch(whole, trying, max_iterations).descend_from(best.step)
    solver = replace(solver, step=best.step, iterations=best.iterations)
    trials = tuple(trial for _, trial in sorted(search.trials.items()))
    fit = fit_problem(dataset, problem, loss, solver)
    return DescentTuning(best.step, best.iterations, solver, fit, trials, search.landscape.whitened.n)


def sweep(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss = "mse",
    steps: Iterable[float] | float | None = None,
    starts: Iterable[Sequence[float]] | None = None,
    iterations: int = 50,
    momentum: float = 0.0,
    scale: bool = True,
    intercept: bool = True,
    **reading: Any,
) -> Sweep:
    """Run gradient descent for exactly `iterations` with every step from every start.

    The default start is zeros. The default steps run from far too small to unstable; with `starts`,
    the default is one moderate step.
    """
    loss = as_loss(loss)
    solver = GradientDescent(1.0, iterations, momentum=momentum, scale=scale)
    dataset = as_dataset(
        data, target, features=features, weights=weights, intercept=intercept, caller=sweep, **reading
    )
    dataset, problem = suited(dataset, problem_of(dataset, intercept), solver)
    if steps is None:
        probe = solve(problem, loss, replace(solver, iterations=0))
        limit = probe.details["largest_stable_step"] or inf
        if limit == inf:
            landscape = solver.landscape(problem, loss)
            limit = 2 * landscape.safe_step(landscape.flat_line())
        steps = [limit * share for share in (SWEPT_STEPS if starts is None else (0.05,))]
    points = np.zeros((1, dataset.rows.n_columns + intercept))
    if starts is not None:
        points = np.atleast_2d(as_finite("starts", list(starts)))
    runs = [(step, tuple(start)) for step in _steps(steps) for start in points.tolist()]
    fits = [
        fit_problem(dataset, problem, loss, replace(solver, step=step, start=start))
        for step, start in track(runs, "Sweeping")
    ]
    return Sweep(tuple(run[0] for run in runs), tuple(run[1] for run in runs), tuple(fits))


def _steps(steps: Iterable[float] | float) -> list[float]:
    values = as_finite("steps", list(steps) if isinstance(steps, Iterable) else [steps]).ravel()
    if len(values) == 0 or values.min() <= 0:
        raise UsageError(f"steps must be one or more positive numbers, not {values.tolist()}.")
    return [float(value) for value in values]


def _momentum(landscape: Landscape, tolerance: float, limit: int) -> float:
    """If curvatures differ c-fold, the error falls e-fold in c / 2 plain steps, or √c / 2 with momentum."""
    steepest, flattest = landscape.coordinates.curvatures[[0, -1]]
    flatness = float(flattest / steepest)
    if flatness > min(0.1, -log(tolerance) / limit):
        return 0.0
    # A little more than the best in theory, which is on the edge of a cliff.
    friction = max(3 * flatness**0.5 / (1 + flatness**0.5) ** 2, 0.01)
    return round(1 - float(f"{friction:.2g}"), 3)


def _for_trials(whole: Landscape, solver: GradientDescent) -> Landscape:
    if whole.quadratic or whole.whitened.n <= 2 * TRIAL_ROWS:
        return whole
    sample = ArrayRows.of(whole.problem.rows.sample(TRIAL_ROWS))
    return solver.landscape(Problem(sample, whole.problem.intercept), whole.loss)


class _StepSearch:
    def __init__(self, landscape: Landscape, solver: GradientDescent, limit: int) -> None:
        self.landscape, self.solver, self.limit = landscape, solver, limit
        self.trials: dict[float, Trial] = {}

    @property
    def best(self) -> Trial:
        return min(self.trials.values(), key=self._rank)

    def _rank(self, trial: Trial) -> tuple[float, ...]:
        start, end = trial.heights
        if trial.status is Status.CONVERGED:
            return 0, trial.iterations, trial.error
        if trial.status is Status.DIVERGED or end > start:
            return 3, trial.step
        # Steps too small to change the loss all tie: the largest of them is the nearest to working.
        moved = self.landscape.smooth or trial.status is Status.DESCENDING or end < start
        return (1, end, -trial.step) if moved else (2, trial.step)

    def attempt(self, step: float) -> Trial:
        if step not in self.trials:
            solver = replace(self.solver, step=step)
            run = solver.run(self.landscape, self.limit)
            status = solver.conclude(run).status
            heights = run.points[0].height, run.final.height
            self.trials[step] = Trial(step, status, run.losses, run.final.loss, heights, run.final.error)
            if status is Status.CONVERGED:
                self.limit = run.steps
        return self.trials[step]

    def widen(self) -> None:
        for _ in range(MAX_DECADES):
            step = self.best.step
            if min(self.trials) < step < max(self.trials) or self.limit == 0:
                return
            self.attempt(_rounded(step * (10 if step == max(self.trials) else 0.1)))

    def refine(self) -> None:
        for level in range(1, REFINEMENTS + 1):
            step, factor = self.best.step, 10 ** (0.5**level)
            self.attempt(_rounded(step * factor))
            self.attempt(_rounded(step / factor))

    def descend_from(self, step: float) -> Trial:
        """A step tuned on a sample may be just too large for all the rows."""
        for _ in range(REFINEMENTS):
            if self.attempt(step).status not in (Status.DIVERGED, Status.OSCILLATING):
                break
            step = _rounded(0.7 * step)
        return self.best


def _rounded(step: float) -> float:
    """Three digits, so that the step printed is the step used."""
    return float(f"{step:.3g}")
