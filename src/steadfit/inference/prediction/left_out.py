"""The error on each training row, had the fit not seen it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask, typical_size
from steadfit.inference.absorbed import squared_lengths
from steadfit.inference.axes import Axes
from steadfit.inference.geometry import ALONE, Geometry, count_within, geometry_of, rounding
from steadfit.inference.prediction.pattern import without_bias
from steadfit.inference.prediction.sample import Drawn, Sample, Source, draw
from steadfit.inference.prediction.scale import Curve
from steadfit.inference.scores import pull
from steadfit.inference.training import rank_of
from steadfit.inference.uncertainty import Unavailable
from steadfit.losses import Loss
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.solvers import Problem, Solution, solve
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.tuning.unfactored import Unfactored

FOLDS = 5
SLIGHT = 0.02  # a row with less leverage hardly moves its own fitted value
MAX_PENALISED = 20_000  # numbers in the axes that a penalised fit keeps, as curves have many columns


class LeftOut(NamedTuple):
    sample: Sample
    bias: Curve | None  # it has been taken out of the sample's errors
    residuals: Floats  # of the same rows, from the fit itself
    has_negative: bool
    rounding: float
    axes: Axes | None = None  # the errors are those of a row at their centre


def left_out(problem: Problem, solution: Solution, sources: list[Source]) -> LeftOut:
    if isinstance(problem, Unfactored):
        return _by_its_folds(problem, solution, sources)
    if isinstance(problem, Panel):
        return _beside_effects(problem, solution, sources)
    if problem.penalty and _interpolates(problem, solution):
        return _by_refitting(problem, solution, sources)
    return _by_leverage(problem, solution, sources)


def _interpolates(problem: Problem, solution: Solution) -> bool:
    """Whether the fit passes through half its rows or so. Leverages then fail."""
    n = problem.moments.n
    if not 2 * FOLDS <= n <= 2 * problem.rows.n_columns:
        return False
    on_fit = problem.rows.reduce(partial(count_within, solution.beta, 1e-6 * problem.spread[-1]))
    return 2 * max(rank_of(problem, solution), on_fit) >= n


def _by_leverage(problem: Problem, solution: Solution, sources: list[Source]) -> LeftOut:
    """It needs no refit, and under least squares is exact."""
    geometry = geometry_of(problem, solution)
    axes = geometry.axes.kept()
    is_cut = bool(axes and problem.penalty and axes.basis.size > MAX_PENALISED)
    if axes and is_cut:  # what is left widens the intervals of rare levels
        axes = None if axes.levels is None else Axes(axes.centre, axes.basis[:, :0], axes.levels)
    measure = partial(_leverage, geometry, axes if is_cut else None)
    drawn = draw(problem, solution.beta, sources, measure)
    return _adjusted(problem, solution, drawn, geometry.rounding, axes)


def _adjusted(problem: Problem, solution: Solution, drawn: Drawn, floor: float, axes: Axes | None) -> LeftOut:
    """What is measured of the rows is their leverage, and their |z|² on the `axes`."""
    sample, measured, has_negative = drawn
    telling = measured[0] < ALONE
    sample, (leverage, length) = sample.where(telling), measured[:, telling]
    if len(leverage) < 2:
        raise Unavailable("Too few rows are left to show the noise.")
    # Only a penalty ties a fitted value to its own residual. Without one, the residuals show the bias.
    sample, bias = (sample, None) if problem.penalty else without_bias(sample, floor)
    residuals = sample.errors
    shift = leverage / (1 - leverage) * pull(solution.loss, residuals, sample.w, floor)
    if problem.penalty:
        shift *= _crowding(solution.loss, sample, leverage)
        sample, bias = with_errors(sample, residuals + shift, floor)
    else:
        sample = sample._replace(errors=residuals + shift)
    if axes:
        widening = np.sqrt(1 + length / (problem.moments.count * (1 - leverage)))
        sample = sample._replace(errors=sample.errors / widening)
    return LeftOut(sample, bias, residuals, has_negative, floor, axes)


def _crowding(loss: Loss, sample: Sample, leverage: Floats) -> float:
    """Only the rows where a robust loss bends hold the fit, so they bear more than their leverages say."""
    if loss.exact_form == "squared" or not loss.smooth:
        return 1.0
    bend = loss.curvature(sample.errors).clip(0)
    mean_bend, mean_square, mean_leverage = np.average([bend, bend**2, leverage], axis=1, weights=sample.w)
    if not mean_bend > 0:
        return 1.0
    free = 1 - mean_leverage * mean_square / mean_bend**2
    return float((1 - mean_leverage) / max(free, (1 - mean_leverage) / 2))


def _beside_effects(panel: Panel, solution: Solution, sources: list[Source]) -> LeftOut:
    """A level with few rows is known less well. The axes that are kept tell a new row's share in that."""
    lengths, weight = squared_lengths(panel), panel.moments.weight
    with np.errstate(divide="ignore"):
        shares = panel.moments.mean[panel.n_listed : -1]
        levels = np.append(np.zeros(1 + panel.n_listed), np.where(shares > 0, 1 / shares, 0.0))
    axes = Axes(np.zeros(len(levels) - 1), np.zeros((len(levels), 0)), levels)

    def measure(block: Block) -> list[Floats]:
        own = block.weigh(np.ones(block.n)) / block.copies / weight
        return [own * lengths(block), block.design.fitted(levels)]

    drawn = draw(panel, solution.beta, sources, measure)
    return _adjusted(panel, solution, drawn, rounding(panel, solution), axes)


def _by_refitting(problem: Problem, solution: Solution, sources: list[Source]) -> LeftOut:
    parts = (problem.rows.where(partial(_outside_fold, fold)) for fold in range(FOLDS))
    betas = np.array([solve(problem.on(part), solution.loss).beta for part in parts]).T
    return _from_folds(problem, solution, draw(problem, solution.beta, sources, partial(_fold_errors, betas)))


def _by_its_folds(problem: Unfactored, solution: Solution, sources: list[Source]) -> LeftOut:
    """For a fit that has no leverages, such as a lasso."""
    (ids, errors), scored = problem.held_out(solution), problem
    if len(ids) < problem.moments.n:
        scored = problem.on(problem.rows.where(partial(_among, ids)))
    drawn = draw(scored, solution.beta, sources, partial(_look_up, ids, errors))
    return _from_folds(problem, solution, drawn)


def _from_folds(problem: Problem, solution: Solution, drawn: Drawn) -> LeftOut:
    """What is measured of the rows is their error in a fit to the other folds."""
    (sample, (errors,), has_negative), floor = drawn, rounding(problem, solution)
    return LeftOut(*with_errors(sample, errors, floor), sample.errors, has_negative, floor)


def with_errors(sample: Sample, errors: Floats, floor: float) -> tuple[Sample, Curve | None]:
    """With these in place of its residuals, less their bias along the fitted values that go with them.

    A slight shift is not made, as it would sort rows that share a fitted value by their errors.
    """
    shift = errors - sample.errors
    is_slight = np.abs(shift) <= SLIGHT * (np.abs(errors) + typical_size(errors))
    fitted = np.where(is_slight, sample.fitted, sample.fitted - shift)
    return without_bias(sample._replace(errors=errors, fitted=fitted), floor)


def _leverage(geometry: Geometry, fewer_axes: Axes | None, block: Block) -> list[Floats]:
    """And |z|², on the axes that the model keeps."""
    length = geometry.axes.project(block.design).squared_length
    kept_length = fewer_axes.project(block.design).squared_length if fewer_axes else length
    return [geometry.leverage(block, length), kept_length]


def _folds(block: Block) -> Ints:
    return (FOLDS * uniform(block.ids, seed=1)).astype(np.int64)


def _outside_fold(fold: int, block: Block) -> Mask:
    return np.asarray(_folds(block) != fold)


def _fold_errors(betas: Floats, block: Block) -> list[Floats]:
    return [block.y - block.design.fitted(betas)[np.arange(block.n), _folds(block)]]


def _among(ids: Ints, block: Block) -> Mask:
    return np.isin(block.ids, ids)


def _look_up(ids: Ints, errors: Floats, block: Block) -> list[Floats]:
    return [errors[ids.searchsorted(block.ids)]]
