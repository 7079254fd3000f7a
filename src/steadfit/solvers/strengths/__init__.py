"""The strengths of the penalties that curves and shrunk levels bring, chosen from the data.

axes.py      coordinates in which those penalties are diagonal
reml.py      their strengths under MSE
working.py   and under any other loss
"""

from collections.abc import Sequence

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.parallel import serial_blas
from steadfit.losses import MAE, Loss
from steadfit.solvers.mm.tame import with_little_say
from steadfit.solvers.problem import Problem, Quadratic
from steadfit.solvers.strengths.axes import PenaltyAxes, Shrinkable
from steadfit.solvers.strengths.working import Rounds, Working

__all__ = ["choose_strengths"]


def choose_strengths(
    problem: Problem,
    loss: Loss,
    terms: Sequence[Shrinkable],
    spans: Sequence[slice],
    ridge: Floats | None = None,
) -> tuple[Problem, tuple[float, ...]]:
    """The problem with its penalty and a start, and each term's effective degrees of freedom.

    `ridge` is a fixed diagonal penalty on the other terms.
    """
    ridge = np.zeros(problem.rows.n_columns) if ridge is None else ridge.copy()
    for term, span in zip(terms, spans, strict=True):
        ridge[span] *= not term.penalties
    with serial_blas():
        followed = problem if loss.convex else _steadied(problem, terms, spans)
        axes = PenaltyAxes(followed, terms, spans)
        likelihood, fixed = axes.likelihood, np.append(ridge, 0.0)[axes.order]
        strengths, beta = likelihood.flexible(), None
        if loss.exact_form == "squared":
            found = Working(*likelihood.maximise(axes.pull, axes.target_square, strengths, fixed)[:3])
        else:
            rounds, coef = Rounds(followed, axes, fixed), np.zeros(len(fixed))
            if not loss.convex:  # it finds the nearest minimum, so it starts from the median
                strengths, coef, *_ = rounds.run(MAE(), strengths, coef)
            found = rounds.run(loss, strengths, coef)
            beta = rounds.beta(found.coef)
        penalty = axes.quadratic(likelihood.diagonal(found.strengths)) * found.curvature + Quadratic(ridge)
    freedom = axes.by_column(found.freedom)
    each = tuple(float(freedom[span].sum()) for span in spans)
    return problem.penalised(penalty, found.curvature, beta), each


def _steadied(problem: Problem, terms: Sequence[Shrinkable], spans: Sequence[slice]) -> Problem:
    """For a loss that ignores far rows, whose cells must not rule the Gram matrix either."""
    curves = [span for term, span in zip(terms, spans, strict=True) if term.axes is not None]
    curved = [j for span in curves for j in range(span.start, span.stop)]
    return Problem(with_little_say(problem.rows, curved), problem.intercept)
