"""Which cell of a suspect row is at fault, and why.

Each guess is a column and a cause, or a column and no cause. Its likelihood is that of the row once
mended. How common each guess is, is learnt from all the suspects together, so that clear cases
settle doubtful ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax, stdtrit

from steadfit.analysis.suspects.causes import PLACEHOLDER, SLIPS, is_placeholder
from steadfit.analysis.suspects.clusters import Cells
from steadfit.analysis.suspects.screen import Look, Screen
from steadfit.arrays import Floats, Ints, Mask

CAUSES = (*SLIPS, PLACEHOLDER, None)
TRIED = 4  # columns for each row
PRIOR_ROWS = 3.0  # how many suspects it takes to outweigh what is common in general


class Diagnosis(NamedTuple):
    """One entry for each row."""

    column: Ints  # among the checked columns
    expected: Floats
    score: Floats
    cause: Ints  # in CAUSES


def diagnose(screen: Screen, table: Floats, names: list[str]) -> Diagnosis:
    look, rows = screen.look(table), np.arange(len(table))
    cells, indices = screen.cells(table, look), np.array(screen.columns.indices)
    alone, related = screen.excess(look)
    # One cell cannot be predicted from another that is itself far out.
    several = ((alone > 0.75).sum(axis=0) > 1) & (alone.max(axis=0) > np.maximum(related.max(axis=0), 1))
    lost = several | (screen.relations.dof < 2)[:, None]
    expected = np.where(lost, screen.columns.usual(table).T, [c.form.undo(c.expected) for c in cells])

    strength = np.where(lost, alone, np.maximum(alone, related))
    strength[-1] *= np.where(lost[-1], 1, 2)
    tried = np.argsort(-strength, axis=0, kind="stable")[:TRIED]
    likelihood = np.empty((len(table), len(tried), len(CAUSES)))
    for slot, columns in enumerate(tried):
        left = _misfit(screen.look(_with(table, indices[columns], expected[columns, rows])))
        for k in np.unique(columns):
            at = columns == k
            is_time = screen.columns.checked[k].is_time
            own = _likelihoods(cells[k].take(at), look.alone[k, at], ~lost[k, at] & (not is_time))
            likelihood[at, slot] = own - left[at, None]
    likelihood[lost.all(axis=0), 1:] = -np.inf

    posterior = _posterior(likelihood, tried.T, names)
    slot = posterior.sum(axis=2).argmax(axis=1)
    column, chances = tried[slot, rows], posterior[rows, slot]
    cause = chances.argmax(axis=1)

    factors = np.array([(guess and guess.factor) or np.nan for guess in CAUSES])[cause]
    mended = np.where(np.isnan(factors), expected[column, rows], table[rows, indices[column]] / factors)
    in_line = _in_line(screen, screen.look(_with(table, indices[column], mended)), column)
    runner_up, best = np.sort(chances[:, :-1], axis=1)[:, -2:].T
    supported = (best > 1.5 * runner_up) & (in_line | np.isnan(factors))
    score = np.maximum(np.abs(look.alone), np.abs(look.reading.z))[column, rows]
    return Diagnosis(column, expected[column, rows], score, np.where(supported, cause, len(CAUSES) - 1))


def _likelihoods(cells: Cells, alone: Floats, predictable: Mask) -> Floats:
    """The log density of each value under each cause, in units of its standard error."""
    out = np.full((len(alone), len(CAUSES)), -np.inf)
    for k, slip in enumerate(SLIPS):
        assert slip.factor is not None
        density = cells.log_squeeze(slip.factor) - _cost(cells.undone(slip.factor)) - 0.92
        out[predictable, k] = density[predictable]
    out[is_placeholder(cells.values) & ((np.abs(alone) > 2.5) | (cells.values == 0)), -2] = 2.0
    # A nameless fault of any size is as likely as one ten times larger; near ones may be no fault at all.
    far = np.maximum(np.abs(cells.z), 4)
    out[:, -1] = np.log1p((8 / far) ** 2) - np.log(8 * far)
    return out


def _posterior(likelihood: Floats, tried: Ints, names: list[str]) -> Floats:
    """The chance of each guess for each row, by expectation-maximisation."""
    prior = np.array([[guess.prior_for(name) if guess else 1.0 for guess in CAUSES] for name in names])
    prior[-1] *= max(len(names) - 1, 2)  # the target is as often at fault as all the features together
    prior *= PRIOR_ROWS / prior.sum()
    odds = softmax(likelihood, axis=(1, 2))
    some = slice(None, None, 1 + len(odds) // 2000)
    posterior = _weighted(odds[some], prior[tried[some]])
    for _ in range(20):
        counts = np.zeros_like(prior)
        np.add.at(counts, tried[some], posterior)
        others = np.maximum(counts[tried[some]] - posterior, 0)  # no row may vouch for itself
        posterior = _weighted(odds[some], prior[tried[some]] + others)
    return posterior if len(posterior) == len(odds) else _weighted(odds, (prior + counts)[tried])


def _weighted(odds: Floats, prior: Floats) -> Floats:
    joint = odds * prior
    return joint / joint.sum(axis=(1, 2), keepdims=True)


def _in_line(screen: Screen, look: Look, column: Ints) -> Mask:
    """Whether the mended cell is an ordinary one, in a row that is no longer near being suspect."""
    rows = np.arange(len(column))
    limit = -stdtrit(np.maximum(screen.relations.dof, 1), 0.001)[column]
    ordinary = (np.abs(look.reading.z[column, rows]) < limit) & (
        np.abs(look.alone[column, rows]) < limit + 0.5
    )
    fine: Mask = ordinary & (np.maximum(*screen.excess(look)) < 1).all(axis=0)
    return fine


def _misfit(look: Look) -> Floats:
    """About minus the log likelihood of each row. For unrelated columns the two checks are the same one."""
    misfit: Floats = (_cost(look.alone) + _cost(look.reading.z)).sum(axis=0) / 2
    return misfit


def _cost(z: Floats) -> Floats:
    """z²/2 near 0, with the tails of Student's t."""
    return 13 * np.log(np.hypot(1, z / np.sqrt(12)))


def _with(table: Floats, columns: Ints, values: Floats) -> Floats:
    table = table.copy()
    table[np.arange(len(table)), columns] = values
    return table
