"""Gradient descent, and the diagnosis of a run that did not converge."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import ROUND_FLOOR, Context
from functools import partial
from numbers import Real

import numpy as np

from steadfit.core.errors import UsageError
from steadfit.core.settings import positive, whole_number
from steadfit.core.wording import counted
from steadfit.losses import Loss
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.iterative import steps
from steadfit.solvers.iterative.coordinates import choose
from steadfit.solvers.iterative.driver import LIMIT, MAX_STEPS, Run, as_finite, check_length, drive
from steadfit.solvers.iterative.landscape import Landscape, Point
from steadfit.solvers.iterative.lasso import landscape_of
from steadfit.solvers.problem import Problem
from steadfit.solvers.tuning.unfactored import Unfactored

BORDER = 1e-9  # a step this close to the largest stable one is that one


@dataclass(frozen=True)
class Descent(Solver):
    """The settings that gradient descent and SGD share."""

    step: float | None = None
    iterations: int | None = None
    start: Sequence[float] | None = None
    _: KW_ONLY
    momentum: float = 0.0
    scale: bool | None = None
    tolerance: float | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.step is not None:
            positive("step", self.step)
        if self.tolerance is not None:
            positive("tolerance", self.tolerance)
        if self.iterations is not None:
            whole_number("iterations", self.iterations, 0, MAX_STEPS)
        if not (isinstance(self.momentum, Real) and 0 <= self.momentum < 1):
            raise UsageError(f"momentum must be at least 0 and below 1, not {self.momentum!r}.")
        if self.scale not in (None, True, False):
            raise UsageError(f"scale must be True, False or None, not {self.scale!r}.")
        if self.start is not None:
            object.__setattr__(self, "start", tuple(as_finite("start", self.start).ravel().tolist()))

    def accepts(self, loss: Loss) -> bool:
        return loss.convex

    def landscape(self, problem: Problem, loss: Loss) -> Landscape:
        may_decorrelate = self.step is None and not isinstance(problem, Unfactored)
        return landscape_of(problem, loss, partial(choose, scale=self.scale, automatic=may_decorrelate))

    def first_point(self, landscape: Landscape) -> Point:
        if self.start is not None:
            check_length("start", len(self.start), landscape)
            beta = np.append(np.zeros(1 - landscape.problem.intercept), self.start)
            at = landscape.coordinates.from_user(beta)
        else:
            at = landscape.flat_line() if self.step is None else np.zeros(len(landscape.coordinates.free))
        with np.errstate(all="ignore"):
            return landscape(at)

    @abstractmethod
    def has_fixed_steps(self, landscape: Landscape) -> bool:
        """Whether every step is the given multiple of the full gradient, so that its stability is known."""

    def conclude(self, run: Run, unit: str = "step") -> Solution:
        landscape = run.landscape
        stable = landscape.stable_step if self.step is not None or landscape.quadratic else None
        stable = stable and stable * (1 + self.momentum)
        ratio = self.step / stable if self.has_fixed_steps(landscape) and self.step and stable else 0.0
        status = _diagnose(run, ratio)
        if status is Status.DIVERGED and self.step is None:
            status = Status.STALLED  # only a trial went astray: the best point is kept
        taken = run.steps if run.converged_at is None else run.converged_at
        effort = f"After {counted(taken, unit)} on {landscape.coordinates.name} columns"
        message = f"{effort}, {run.evidence}. {self.advice(status, landscape)}".strip()
        if stable and self.step is not None:
            message += f" The largest stable step is {rounded_down(stable):g}."
        return run.solution(status, message, largest_stable_step=stable)

    def advice(self, status: Status, landscape: Landscape) -> str:
        if status is Status.CONVERGED:
            return ""
        if self.step is None:
            more = status is Status.DESCENDING
            return "Allow more steps." if more else "Leave the solver out for an exact fit."
        curvatures = landscape.coordinates.curvatures
        if landscape.coordinates.name == "raw" and curvatures[0] > 100 * curvatures[-1]:
            return "No step suits all of these columns: use scale=True."
        if status is Status.DESCENDING:
            limit = (landscape.stable_step or np.inf) * (1 + self.momentum)
            if self.step < limit or not self.has_fixed_steps(landscape):
                larger = "or larger " if 2 * self.step <= limit else ""
                return f"Take more {larger}steps, or leave the step out."
        if not landscape.smooth:
            return "A fixed step cannot settle in a corner: take a smaller one, or leave it out."
        return "Take a smaller step, or leave it out."


@dataclass(frozen=True)
class GradientDescent(Descent):
    """Descend on any convex loss. With no settings it chooses its steps and runs until it converges.

    step: multiplies the gradient of the mean loss, on the columns that `scale` chooses.
    iterations: take exactly this many steps. Without it, stop at convergence or after 10,000.
    start: the intercept, then the coefficients, in the data's units. With a step, the default is zeros.
    momentum: the share of the last move that is added to the next.
    line_search: halve a given step until the loss falls.
    scale: True standardises the columns and False leaves them raw. The default standardises, and also
        decorrelates them if they need it and no step is given.
    tolerance: of the optimality check; 1e-6 by default.
    verbose: print every step.
    """

    _: KW_ONLY
    line_search: bool = False

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        return self.conclude(self.run(self.landscape(problem, loss)))

    def has_fixed_steps(self, landscape: Landscape) -> bool:
        return not self.line_search

    def run(self, landscape: Landscape, limit: int = LIMIT) -> Run:
        if self.step is None:
            steps.check_automatic(landscape)
        start = self.first_point(landscape)
        return drive(
            landscape,
            start,
            self._rule(landscape, start),
            count=self.iterations,
            limit=limit,
            tolerance=self.tolerance,
            verbose=self.verbose,
            label="Descending",
        )

    def _rule(self, landscape: Landscape, start: Point) -> Iterator[Point]:
        if self.step is None:
            return steps.automatic(landscape, start, self.momentum)
        if not landscape.smooth and (self.line_search or self.iterations is None):
            return steps.shrinking(landscape, start, self.step, self.momentum)
        if self.line_search:
            return steps.searched(landscape, start, self.step, self.momentum)
        return steps.fixed(landscape, start, self.step, self.momentum)


def rounded_down(step: float, digits: int = 6) -> float:
    """A limit as it is shown, so that it can be typed in. The nudge keeps 2 from becoming 1.99999."""
    return float(Context(prec=digits, rounding=ROUND_FLOOR).create_decimal(step * (1 + 1e-12)))


def _diagnose(run: Run, ratio: float) -> Status:
    """`ratio` is the step over the largest stable one, or 0 if that does not apply."""
    if run.converged_at is not None:
        return Status.CONVERGED
    if run.exhausted:
        return Status.STALLED
    quadratic, recent = run.landscape.quadratic, max(len(run.points) // 4, 1)
    heights = np.array([point.height for point in run.points])
    earlier, late = heights[:-recent], heights[-recent:]
    if run.overflowed or (quadratic and ratio > 1 + BORDER):
        return Status.DIVERGED
    if run.steps == 0:
        return Status.DESCENDING
    if run.losses[-1] > 4 * abs(run.losses[:-recent].max()) and not (quadratic and ratio):
        return Status.DIVERGED
    if quadratic and ratio:
        return Status.DESCENDING if ratio < 1 - BORDER else Status.OSCILLATING
    turning = run.points[-1].gradient @ run.points[-2].gradient < 0
    if ratio > 1 and turning:
        return Status.OSCILLATING
    level = not turning and late.max() <= earlier.min()  # steps too small to show in the loss
    return Status.DESCENDING if late.min() < earlier.min() or level else Status.OSCILLATING
