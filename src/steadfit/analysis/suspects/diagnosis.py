"""Which cell of a flagged row is at fault, and why.

A cell that its own column rules out is judged with the row's other such cells left blank, and so is the
rest of the row. That leaves cases with one fault each.

Each guess is a column and a cause. Its likelihood is that of the row once mended. How common each
guess is, is learnt from all the flagged rows together, so that clear cases settle doubtful ones.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, stdtrit

from steadfit.analysis.suspects.causes import PLACEHOLDER, SLIPS, is_placeholder
from steadfit.analysis.suspects.clusters import Cells
from steadfit.analysis.suspects.screen import Look, Screen
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Ints, Mask

CAUSES = (*SLIPS, PLACEHOLDER, None, None)
CODED, NAMELESS, NO_FAULT = range(len(SLIPS), len(CAUSES))
FACTORS = np.array([slip.factor for slip in SLIPS] + 3 * [np.nan])
BETWEEN_UNITS = np.array([bool(cause and cause.unit) for cause in CAUSES])
TRIED, TRIED_IN_BULK = 12, 3  # columns for each row; fewer once many rows have shown where faults lie
BULK = 10_000
PRIOR_ROWS = 4.0  # how many suspects it takes to outweigh what is common in general
ORDINARY = 1.5  # a score that gives no reason to blame a cell
LAST_RESORT = 200  # taken from the log likelihood of blaming such a cell
CROWD, FEW = 0.003, 4  # a share of the rows, and a number: more suspects than both are a crowd
SHARP = 1.5  # standard errors in a quarter of the expected value
SURE = 0.7  # the chance of a slip that may be undone
VOTERS = 2000  # rows from which the commonness of each guess is learnt


class Diagnosis(NamedTuple):
    """One entry for each case."""

    suspect: Mask
    column: Ints  # among the checked columns
    value: Floats
    expected: Floats
    score: Floats
    cause: Ints  # in CAUSES
    sure: Mask  # of that cause
    evident: Mask  # by a gap, a cluster, or a cause other than a bare small factor

    @classmethod
    def join(cls, parts: Iterable["Diagnosis"]) -> "Diagnosis":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, at: Ints) -> "Diagnosis":
        return Diagnosis(*map(itemgetter(at), self))


class Guesses(NamedTuple):
    """Rows x the columns tried for each."""

    column: Ints
    expected: Floats
    score: Floats  # rows only
    odds: Floats  # x CAUSES: the likelihoods, scaled to sum to 1 in each row
    beyond: Mask  # rows only: whether a score is past its limit
    clustered: Mask


def cases(screen: Screen, table: Floats) -> tuple[Ints, Floats]:
    """Copies of the rows with at most one odd cell each, the others being blank; and the row of each."""
    indices, rest = np.array(screen.columns.indices), table.copy(order="F")
    for _ in range(2):  # an odd cell may have explained another
        rest[:, indices] = np.where(screen.odd(screen.look(rest)).T, np.nan, rest[:, indices])
    odd = np.isnan(rest[:, indices]) & ~np.isnan(table[:, indices])
    rows, columns = np.nonzero(odd)
    singles = _with(rest[rows], indices[columns], table[rows, indices[columns]])
    flagged = np.flatnonzero(screen.flags(rest))
    return np.append(rows, flagged), np.vstack([singles, rest[flagged]])


def guess(screen: Screen, table: Floats, count: int, favoured: Mask) -> Guesses:
    """Try the odd cell of each case; or else `count` columns: the `favoured`, then those furthest out."""
    look, rows = screen.look(table), np.arange(len(table))
    cells, indices = screen.cells(table, look), np.array(screen.columns.indices)
    expected, odd, clustered = screen.expected(table, look), screen.odd(look), screen.clustered(table, look)
    eligible = np.where(odd.any(axis=0), odd, ~screen.columns.exempt(table).T)
    strength = np.maximum(np.abs(look.alone), np.abs(look.reading.z))
    urgency = np.log1p(strength) + 1000 * (clustered + favoured[:, None] / 2)
    tried = np.argsort(-np.where(eligible, urgency, -1), axis=0, kind="stable")[:count]

    likelihood = np.full((len(table), len(tried), len(CAUSES)), -np.inf)
    for slot, columns in enumerate(tried):
        at = np.flatnonzero(eligible[columns, rows])
        columns = columns[at]
        left = _misfit(screen.look(_with(table[at], indices[columns], expected[columns, at])))
        left += LAST_RESORT * (np.abs(look.reading.z[columns, at]) < ORDINARY)
        for k in np.unique(columns):
            own = at[columns == k]
            by_cause = _likelihoods(cells[k].take(own), look.alone[k, own], screen.tails[k])
            if screen.relations.dof[k] < 2 or cells[k].column.is_time:
                by_cause[:, :CODED] = -np.inf
            likelihood[own, slot] = by_cause - left[columns == k, None]
    n_tried = np.minimum(eligible.sum(axis=0), count)
    likelihood[..., NO_FAULT] -= np.log(n_tried)[:, None]  # one guess, reckoned once for each column

    beyond = np.asarray((odd | (np.maximum(*screen.excess(look)) > 1)).any(axis=0))
    odds, score = softmax(likelihood, axis=(1, 2)), np.where(eligible, strength, 0).max(axis=0)
    return Guesses(tried.T, expected[tried, rows].T, score, odds, beyond, clustered[tried, rows].T)


@dataclass(frozen=True)
class Census:
    """How common each guess is in this table."""

    general: Floats  # columns x faults: the chance of each fault in a faulty cell, before the data is seen
    counts: Floats  # columns x faults: how many rows have it
    n_rows: int

    @classmethod
    def of(cls, screen: Screen, flagged: Floats, names: list[str], n_rows: int) -> "Census":
        """By expectation-maximisation."""
        stride = 1 + len(flagged) // VOTERS
        guesses = guess(screen, flagged[::stride], TRIED, np.arange(len(names)) == len(names) - 1)
        faults = CAUSES[:NO_FAULT]
        general = np.array([[cause.prior_for(name) if cause else 1.0 for cause in faults] for name in names])
        census = cls(general / general.sum(axis=1, keepdims=True), np.zeros_like(general), 1)
        posterior = np.zeros_like(guesses.odds)
        for _ in range(20):
            posterior, counts = census.posterior(guesses, posterior), np.zeros_like(general)
            np.add.at(counts, guesses.column, stride * posterior[..., :NO_FAULT])
            census = cls(census.general, counts, n_rows)
        return census

    def posterior(self, guesses: Guesses, own: Floats | None = None) -> Floats:
        """The chance of each guess, less a row's `own` part in the counts: none is its own evidence."""
        columns = np.ones(len(self.counts))
        columns[-1] = max(len(columns) - 1, 2)  # the target is as often at fault as all the features together
        columns *= PRIOR_ROWS / columns.sum()
        counts = self.counts[guesses.column]
        if own is not None:
            counts = np.maximum(counts - own[..., :NO_FAULT], 0)
        in_column = counts.sum(axis=2, keepdims=True)
        share = (in_column + columns[guesses.column, None]) / (in_column + PRIOR_ROWS)
        joint = guesses.odds.copy()
        joint[..., :NO_FAULT] *= share * (counts + PRIOR_ROWS * self.general[guesses.column])
        joint[..., NO_FAULT] *= self.n_rows
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        return joint

    def is_hinted(self, column: Ints, cause: Ints) -> Mask:
        """Whether the column's name suggests this slip between units."""
        is_likely = self.general[column, cause] >= self.general[column, NAMELESS]
        return np.asarray(BETWEEN_UNITS[cause] & is_likely)


def diagnose(screen: Screen, census: Census, table: Floats) -> Diagnosis:
    faults = census.counts.sum(axis=1)
    favoured = faults > faults.sum() / 4
    count = TRIED if faults.sum() < BULK else TRIED_IN_BULK + int(favoured.sum())
    guesses, rows = guess(screen, table, count, favoured), np.arange(len(table))
    posterior = census.posterior(guesses)
    for _ in range(4 if faults.sum() < BULK else 0):
        posterior = census.posterior(guesses, posterior)
    slot = posterior[..., :NO_FAULT].sum(axis=2).argmax(axis=1)
    column, expected = guesses.column[rows, slot], guesses.expected[rows, slot]
    chances, doubt = posterior[rows, slot], posterior[..., NO_FAULT].sum(axis=1)
    chances[:, NO_FAULT] = doubt
    cause = np.minimum(chances.argmax(axis=1), NAMELESS)

    index, factor = np.array(screen.columns.indices)[column], FACTORS[cause]
    values = table[rows, index]
    mended = np.where(cause < CODED, values / factor, expected)
    after = screen.look(_with(table, index, mended))
    clustered, outside = guesses.clustered[rows, slot], screen.columns.outside(table)[rows, column]
    # Where the expectation is vague, some factor fits any rare value by chance. Only a sharp one can
    # stand alone; otherwise a gap, the column's name or a cluster must speak for the slip.
    sharpness = np.abs(screen.look(_with(table, index, 1.25 * expected)).reading.z[column, rows])
    hinted = census.is_hinted(column, cause)
    needed = np.where(outside | hinted, 0.4, SHARP)
    # A small factor fits a heavy tail however sharp the expectation is, unless other rows share it.
    is_shared = census.counts[column, cause] > max(FEW / 2, CROWD * census.n_rows)
    is_bare = BETWEEN_UNITS[cause] & ~hinted
    needed = np.where(is_bare, np.where(outside | is_shared, SHARP, np.inf), needed)
    in_line = (clustered | (sharpness > needed)) & _in_line(screen, after, column)
    runner_up, best = np.sort(chances[:, :NAMELESS], axis=1)[:, -2:].T
    supported = (cause < NAMELESS) & (best > 1.5 * runner_up) & (in_line | (cause == CODED))
    # A heavy tail is easily taken for a small factor, and a tail towards 0 for any divisor.
    gross = supported & (factor >= 10)
    suspect = guesses.beyond | ((doubt < 0.5) & (guesses.clustered.any(axis=1) | gross))
    cause, sure = np.where(supported, cause, NAMELESS), supported & (best > SURE)
    evident = outside | clustered | (supported & ~is_bare)
    return Diagnosis(suspect, column, values, expected, guesses.score, cause, sure, evident)


def lone(found: Diagnosis, rough: Mask, n_rows: int) -> Mask:
    """Which suspects are left without those that have company, and are therefore rare but true.

    Real relations have exceptions: a flat fare, a second kind of parcel. They show as many cells with
    no cause, whose values the column can hold. Faults of that sort are few, and seldom alike.
    """
    kept, most = found.suspect.copy(), max(FEW, int(CROWD * n_rows))
    unexplained = found.suspect & ~found.evident
    for k in np.unique(found.column[unexplained]):
        at = np.flatnonzero(unexplained & (found.column == k))
        _, same, copies = np.unique(found.value[at], return_inverse=True, return_counts=True)
        kept[at] = copies[same] < 3
        if rough[k] and len(at) > most:
            kept[at] &= found.score[at] > 3 * np.sort(found.score[at])[-most]
    return kept


def _likelihoods(cells: Cells, alone: Floats, tails: Tails) -> Floats:
    """The log density of each value under each cause, in units of its standard error."""
    out = np.empty((len(CAUSES), len(alone)))
    factors = FACTORS[:CODED, None]
    out[:CODED] = cells.log_squeeze(factors) - _cost(cells.undone(factors)) - 0.92
    odd = (np.abs(alone) > 2.5) | (cells.values == 0) | (cells.values <= -9)
    out[CODED] = np.where(is_placeholder(cells.values) & odd, 2.0, -np.inf)
    # A nameless fault of any size is as likely as one ten times larger.
    out[NAMELESS] = -np.log(8 * np.maximum(np.abs(cells.z), 4))
    out[NO_FAULT] = tails.log_density(cells.z) + np.where(out[CODED] > 0, -10, 0)
    return out.T


def _in_line(screen: Screen, look: Look, column: Ints) -> Mask:
    """Whether the mended cell is an ordinary one, in a row that is no longer suspect."""
    rows = np.arange(len(column))
    limit = -stdtrit(np.maximum(screen.relations.dof, 1), 0.0005)[column]
    ordinary = np.maximum(np.abs(look.reading.z), np.abs(look.alone) - 0.5)[column, rows] < limit
    fine: Mask = ordinary & (np.maximum(*screen.excess(look)) < 1).all(axis=0)
    return fine


def _misfit(look: Look) -> Floats:
    """About minus the log likelihood of each row. For unrelated columns the two checks are the same one."""
    reading = look.reading
    misfit: Floats = (_cost(look.alone) + _cost(reading.z) + np.log1p(reading.leverage) / 2).sum(axis=0) / 2
    return misfit


def _cost(z: Floats) -> Floats:
    """z²/2 near 0, with the tails of Student's t."""
    return 6.5 * np.log1p(z * z / 12)


def _with(table: Floats, columns: Ints, values: Floats) -> Floats:
    table = table.copy(order="F")
    table[np.arange(len(table)), columns] = values
    return table
