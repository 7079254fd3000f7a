"""How likely each explanation of a flagged row is.

A hypothesis is a column and a cause. Its likelihood is that of the row once mended. How common each
one is, is learnt from all the flagged rows together, so that clear cases settle doubtful ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from steadfit.analysis.suspects.causes import PLACEHOLDER, SLIPS
from steadfit.analysis.suspects.check import Check
from steadfit.analysis.suspects.noise import Cells
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Ints, Mask

CAUSES = (*SLIPS, PLACEHOLDER, None, None)
CODED, NAMELESS, NO_FAULT = range(len(SLIPS), len(CAUSES))
FACTORS = np.array([slip.factor for slip in SLIPS] + 3 * [np.nan])
BETWEEN_UNITS = np.array([bool(cause and cause.unit) for cause in CAUSES])
TRIED = 8  # columns for each row
PRIOR_ROWS = 4.0  # how many suspects it takes to outweigh what is common in general
ORDINARY = 1.5  # a score that gives no reason to blame a cell
LAST_RESORT = 200  # taken from the log likelihood of blaming such a cell


class Hypotheses(NamedTuple):
    check: Check
    column: Ints  # rows x the columns tried for each
    likelihood: Floats  # those x CAUSES, scaled to sum to 1 in each row
    score: Floats  # how far each row is out

    @classmethod
    def of(cls, check: Check) -> "Hypotheses":
        """Try a row's impossible cell. Or else the target and cells in clusters, then those furthest out."""
        screen, rows = check.screen, np.arange(len(check.table))
        present = ~check.columns.exempt(check.table).T
        eligible = np.where(check.impossible.any(axis=0), check.impossible, present)
        scores = np.where(eligible, np.maximum(np.abs(check.alone), np.abs(check.z)), -1)
        comes_first = eligible & (check.shared > 0.5)
        comes_first[-1] = eligible[-1]
        tried = np.lexsort([-scores, ~comes_first], axis=0)[:TRIED]

        likelihood = np.full((len(rows), len(tried), len(CAUSES)), -np.inf)
        slots, at = np.nonzero(eligible[tried, rows])
        columns = tried[slots, at]
        misfit = _misfit(check.changed(at, columns, check.expected[columns, at]))
        misfit += LAST_RESORT * (np.abs(check.z[columns, at]) < ORDINARY)
        for k in np.unique(columns):
            own = columns == k
            by_cause = _log_densities(check.cells[k].take(at[own]), screen.tails[k])
            if screen.relations.dof[k] < 2 or check.cells[k].column.is_time:
                by_cause[:, :CODED] = -np.inf
            likelihood[at[own], slots[own]] = by_cause - misfit[own, None]
        # That there is no fault is one hypothesis, but was reckoned once for each column.
        likelihood[..., NO_FAULT] -= np.log(np.bincount(at))[:, None]
        return cls(check, tried.T, softmax(likelihood, axis=(1, 2)), scores.max(axis=0))


@dataclass(frozen=True)
class Frequencies:
    """How common each hypothesis is in this table."""

    prior: Floats  # columns x faults: the chance of each fault in a faulty cell, before the data is seen
    counts: Floats  # columns x faults: how many rows have it
    n_rows: int

    @classmethod
    def of(cls, some: Hypotheses, n_flagged: int, names: list[str], n_rows: int) -> "Frequencies":
        """By expectation-maximisation, from `some` of the flagged rows."""
        faults = CAUSES[:NO_FAULT]
        prior = np.array([[cause.prior_for(name) if cause else 1.0 for cause in faults] for name in names])
        frequencies = cls(prior / prior.sum(axis=1, keepdims=True), np.zeros_like(prior), 1)
        posterior = np.zeros_like(some.likelihood)
        for _ in range(12):
            posterior, counts = frequencies._updated(some, posterior), np.zeros_like(prior)
            np.add.at(counts, some.column, posterior[..., :NO_FAULT])
            frequencies = cls(frequencies.prior, counts * n_flagged / len(posterior), n_rows)
        return frequencies

    def posterior(self, hypotheses: Hypotheses) -> Floats:
        """The chance of each."""
        posterior = np.zeros_like(hypotheses.likelihood)
        for _ in range(4):
            posterior = self._updated(hypotheses, posterior)
        return posterior

    def is_hinted(self, column: Ints, cause: Ints) -> Mask:
        """Whether the column's name suggests this slip between units."""
        return np.asarray(BETWEEN_UNITS[cause] & (self.prior[column, cause] >= self.prior[column, NAMELESS]))

    def _updated(self, hypotheses: Hypotheses, own: Floats) -> Floats:
        """The chances, given the counts less each row's `own` part in them: none is its own evidence."""
        columns = np.ones(len(self.counts))
        columns[-1] = max(len(columns) - 1, 2)  # the target is as often at fault as all the features together
        columns *= PRIOR_ROWS / columns.sum()
        counts = np.maximum(self.counts[hypotheses.column] - own[..., :NO_FAULT], 0)
        in_column = counts.sum(axis=2, keepdims=True)
        share = (in_column + columns[hypotheses.column, None]) / (in_column + PRIOR_ROWS)
        joint = hypotheses.likelihood.copy()
        joint[..., :NO_FAULT] *= share * (counts + PRIOR_ROWS * self.prior[hypotheses.column])
        joint[..., NO_FAULT] *= self.n_rows
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        return joint


def _log_densities(cells: Cells, tails: Tails) -> Floats:
    """Of each value under each cause, in units of its standard error."""
    densities, values, factors = np.empty((len(CAUSES), len(cells.z))), cells.values, FACTORS[:CODED, None]
    undone = (cells.form(values / factors) - cells.expected) / cells.error
    jacobian = np.log(np.abs(factors)) if cells.form.zero is None else 0.0
    is_no_slip = (values == 0) | cells.column.is_common(values, factors)
    densities[:CODED] = np.where(is_no_slip, -np.inf, -_cost(undone) - jacobian - np.log(2 * np.pi) / 2)
    is_placeholder = cells.column.is_placeholder(values)
    densities[CODED] = np.where(is_placeholder, 2.0, -np.inf)
    # A nameless fault of any size is as likely as one ten times larger.
    densities[NAMELESS] = -np.log(8 * np.maximum(np.abs(cells.z), 4))
    densities[NO_FAULT] = tails.log_density(cells.z) - 10 * is_placeholder
    return densities.T


def _misfit(check: Check) -> Floats:
    """About minus the log likelihood of each row. For unrelated columns the two checks are the same one."""
    by_cell = _cost(check.alone) + _cost(check.z) + np.log1p(check.predicted.leverage) / 2
    misfit: Floats = by_cell.sum(axis=0) / 2
    return misfit


def _cost(z: Floats) -> Floats:
    """z²/2 near 0, with the tails of Student's t."""
    return 6.5 * np.log1p(z * z / 12)
