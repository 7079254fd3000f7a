"""A start for grouped rows that wrong cells cannot pull, after Maronna and Yohai's M-S estimator (2000).

No random subset of rows meets every level, but a level's 0/1 column has no far cells, so a median fit is
safe for it. Only the slopes of the measured columns are searched for, on a sample less each group's medians.
The other coefficients are the median fit to what those slopes leave.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask, typical_size
from steadfit.losses import MAE
from steadfit.losses.bisquare import SCALE_TUNING, capped_square, m_scale
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.rows.design import Levels, Stacked
from steadfit.rows.design.stacked import dense_part, largest_category, placed_parts
from steadfit.rows.draw import draw, marks
from steadfit.solvers.mm.tame import UNUSUAL, Bulk, say, with_little_say
from steadfit.solvers.problem import Problem
from steadfit.solvers.quantile import minimise_quantile
from steadfit.solvers.start import in_quantile_units

SAMPLE = 2000
ROUGH = 1e-3  # the relative duality gap of a median fit that is only a start
GROUPS = 100  # that the sample is drawn from


def grouped_start(
    problem: Problem, bulk: Bulk, level: float, floor: float, search: Callable[[Problem], Floats]
) -> tuple[Floats, float]:
    """Coefficients in the user's units, and their M-scale. `search` gives the S-estimate of dense rows."""
    sample = _sample_of_groups(problem)
    numbers, number_columns = dense_part(sample.design)
    within = _less_medians(sample, numbers.dense())
    is_measured = np.count_nonzero(within, axis=0) > sample.n / 3
    measured, others = number_columns[is_measured], placed_parts(sample.design)
    logs, counts = problem.rows.reduce(_log_sums) if _sparse_cells(sample) else np.zeros((2, 0))
    sparse_sizes = np.exp(logs / np.maximum(counts, 1))  # geometric means

    # Other categories blur the search until their effects are known, so it is then made again.
    beta = np.zeros(problem.rows.n_columns + 1)
    for _ in range(2 if len(measured) and len(others) > 2 else 1):
        slopes = np.zeros(len(beta))
        if len(measured):
            beta[1 + measured] = 0.0
            y = _less_medians(sample, sample.residual(beta)[:, None])[:, 0]
            telling = within[:, is_measured].any(axis=1) | (y != 0)  # a median row would fit any slope
            w = sample.weigh(np.ones(sample.n))
            found = search(Problem(ArrayRows(within[telling][:, is_measured], y[telling], w[telling])))[1:]
            # On a target that is mostly 0, the slopes' noise would pass for the typical residual.
            effects = np.abs(found * within[:, is_measured]).max(axis=0)
            slopes[1 + measured] = found * (effects > floor)
        left = problem.rows.map(partial(_left_by, slopes, is_measured, bulk, sparse_sizes))
        beta = slopes + minimise_quantile(Problem(left, problem.intercept).whitened, MAE(), ROUGH)[1].beta

    scale = scale_at(problem, beta, level, floor)
    tamed = problem.rows.map(lambda block: block._replace(w=block.weigh(bulk.restraint(block))))
    for k, (part, columns) in enumerate(others):
        if isinstance(part, Levels):
            _move_to_rows(Problem(tamed, problem.intercept), beta, k, columns, SCALE_TUNING * scale)
    return beta, scale


def median_start(problem: Problem, bulk: Bulk) -> Floats:
    """For a problem with a penalty: its median fit, in which rows with unusual numbers have little say."""
    assert problem.penalty
    curved = [j for columns, _ in problem.penalty.roots for j in columns]
    whitened, noise = problem.on(with_little_say(problem.rows, curved)).whitened, float(bulk.spread[-1])
    for _ in range(2):  # the penalty is stiffer or weaker with the noise, which the first fit measures
        beta = minimise_quantile(in_quantile_units(whitened, noise), MAE())[1].beta
        noise = typical_size(draw(problem.rows, SAMPLE).residual(beta))
    return beta


def scale_at(problem: Problem, beta: Floats, level: float, floor: float) -> float:
    even = draw(problem.rows, 5 * SAMPLE)
    shares = even.weigh(np.ones(even.n)) / even.weight
    return float(m_scale(even.residual(beta)[None], shares, level, floor / SCALE_TUNING)[0])


def _sample_of_groups(problem: Problem) -> Block:
    """About equally many rows from each of some groups, chosen by their weight and not by their names."""
    assert problem.grouped
    grouping, gram = problem.grouped.grouping, problem.grouped.gram
    if not len(grouping.level_columns):
        return draw(problem.rows, SAMPLE)
    shares = gram.levels
    order = np.lexsort((problem.grouped.projection[: len(shares)], shares.round(12)))
    useful = np.maximum(shares - 1 / problem.moments.n, 1e-9 * shares)[order]  # a single row has no slope
    chosen = order[useful.cumsum().searchsorted(marks(GROUPS) * useful.sum())]
    hits = np.bincount(chosen, minlength=len(shares))
    importance = np.append(0.0, hits / shares)[grouping.group_of_level]
    sample = draw(problem.rows, SAMPLE, partial(_by_level, importance + 1e-12))
    return sample._replace(w=None)


def _by_level(values: Floats, block: Block) -> Floats:
    levels, _ = largest_category(block.design)
    assert levels is not None
    return values.take(levels.level)


def _less_medians(sample: Block, columns: Floats) -> Floats:
    levels, _ = largest_category(sample.design)
    group = np.zeros(sample.n, int) if levels is None else np.unique(levels.level, return_inverse=True)[1]
    counts = np.bincount(group)
    starts, centred = counts.cumsum() - counts, np.empty(columns.shape)
    for j, column in enumerate(columns.T):
        ordered = column[np.lexsort((column, group))]
        medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
        centred[:, j] = column - medians[group]
    return centred


def _sparse_cells(block: Block) -> tuple[Ints, Ints, Floats] | None:
    """The rows, columns and sizes of the cells in the design's sparse part, if it has one."""
    for part, _ in placed_parts(block.design):
        if not isinstance(part, Dense | Levels):
            cells = part.sparse().tocoo()
            filled = cells.data != 0
            return cells.row[filled], cells.col[filled], np.abs(cells.data[filled])
    return None


def _log_sums(block: Block) -> Floats:
    """For each sparse column, the sum of the logarithms of its cells' sizes, and their count."""
    cells, width = _sparse_cells(block), block.design.n_columns
    assert cells
    _, columns, sizes = cells
    return np.array([np.bincount(columns, np.log(sizes), width), np.bincount(columns, None, width)])


def _left_by(slopes: Floats, is_measured: Mask, bulk: Bulk, sparse_sizes: Floats, block: Block) -> Block:
    """The rows less the slopes' part, with the measured columns blank and little say for unusual cells."""
    numbers, _ = dense_part(block.design)
    distance = bulk.distance(block, ~is_measured)
    if cells := _sparse_cells(block):
        rows, columns, sizes = cells
        np.maximum.at(distance, rows, sizes / sparse_sizes[columns])
    weights = say(distance, UNUSUAL) * np.maximum(bulk.restraint(block), 1e-6)
    blank = Dense(numbers.dense() * ~is_measured)
    parts, columns_of = zip(*placed_parts(block.design), strict=True)
    design = Stacked([blank if part is numbers else part for part in parts], columns_of)
    return Block(design, block.residual(slopes), block.weigh(np.maximum(weights, 1e-12)), block.ids)


def _move_to_rows(problem: Problem, beta: Floats, part: int, columns: Ints, cutoff: float) -> None:
    """The median of a small level may lie between two rows and fit neither. Move it to the better one."""
    nearest = problem.rows.reduce(partial(_nearest_rows, beta, part), lambda a, b: np.minimum(a, b))
    is_between = np.isfinite(nearest) & (nearest.min(axis=0) > 1e-6 * cutoff)
    moves = np.where(is_between, nearest * [[-1], [1]], 0.0)
    # Staying means the midpoint: where between them the median fit stopped depends on how rows are stored.
    moves = np.vstack([moves.mean(axis=0), moves])
    costs = problem.rows.reduce(partial(_costs, beta, part, moves, cutoff))
    effects = np.append(0.0, beta[1 + columns])
    oddness = np.abs(effects + moves - np.median(effects))
    # Of two rows that fit equally well, the one that is more like the other levels is believed.
    best = (costs * (1 + 1e-9 * oddness.argsort(axis=0).argsort(axis=0))).argmin(axis=0)
    move = moves[best, np.arange(len(best))]
    move[0] *= problem.intercept
    beta[0] += move[0]
    beta[1 + columns] += move[1:] - move[0]


def _levels(block: Block, part: int) -> Levels:
    levels = placed_parts(block.design)[part][0]
    assert isinstance(levels, Levels)
    return levels


def _nearest_rows(beta: Floats, part: int, block: Block) -> Floats:
    """For each level, how far its nearest rows lie below and above the fit."""
    levels, r = _levels(block, part), block.residual(beta)
    nearest = np.full(2 * levels.n_levels, np.inf)
    np.minimum.at(nearest, levels.level + levels.n_levels * (r > 0), np.abs(r))
    return nearest.reshape(2, -1)


def _costs(beta: Floats, part: int, moves: Floats, cutoff: float, block: Block) -> Floats:
    levels, r = _levels(block, part), block.residual(beta)
    rooms = (1 - capped_square(r - move.take(levels.level), cutoff) for move in moves)
    return np.array([levels.totals(block.weigh(1 - room * room * room)) for room in rooms])
