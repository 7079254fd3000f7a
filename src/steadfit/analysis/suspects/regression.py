"""Robust regressions of each column on the others: from a safe start, to all the rows that agree with it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from steadfit.analysis.suspects.clusters import SharedFaults
from steadfit.analysis.suspects.columns import Columns
from steadfit.analysis.suspects.curves import Curve, find_curves
from steadfit.analysis.suspects.noise import Cells
from steadfit.analysis.suspects.relations import Prediction, Regressors, Relations
from steadfit.core.arrays import Floats, Mask
from steadfit.losses import Bisquare
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.neighbors import Compact
from steadfit.rows import ArrayRows
from steadfit.rows.base import one_in
from steadfit.rows.design import is_worth_coding
from steadfit.solvers import Problem, solve

ODD = 3.5  # deviations
ABSURD = 100.0  # spreads: no curve is bent to a target so far out
MM_COEFFICIENTS = 100  # with more, the MM fit would take most of the time


class Regression(NamedTuple):
    columns: Columns  # with the target's curves
    relations: Relations
    cells: list[Cells]  # of the rows that it was learnt from
    shared: list[SharedFaults]
    clustered: Mask  # the rows that have one of those


def regression(columns: Columns, table: Floats, alone: Floats, is_far: Mask, chance: float) -> Regression:
    """`alone` scores the cells against their columns. A clean cell is trimmed with this `chance`."""
    terms, trusted = Regressors.of(columns, table), _first_trusted(table, alone, columns.compact)
    # A row far out in two columns has such leverage that it would pass any test against the others.
    barred = is_far & ~trusted
    # Slips may well come in a batch, and so go with the order in which the rows were entered.
    unsorted = [each for each in columns.checked if not (each.is_time or _is_sorted(table[:, each.index]))]
    for is_last in False, True:
        relations, predicted = _trimmed_fit(terms, trusted, barred, chance)
        if terms.categories:
            relations = relations.with_level_noise(terms, predicted.z)
            predicted = relations.predict(terms)
        all_cells, shared = relations.cells(columns, table, predicted), []
        judged = ~terms.exempt & (predicted.leverage < 1)
        for cells, at in zip(all_cells, judged, strict=True):
            shared.append(
                SharedFaults.of(cells, at, table, [each for each in unsorted if each is not cells.column])
            )
        clustered = np.max(list(map(SharedFaults.members, shared, all_cells)), axis=0) > 0.5
        if is_last or 2 * np.sum(trusted & ~clustered) < len(table):
            break

        # Learn again with any curves, and without any cluster, which may have bent the relations.
        curves, explained = _curves(columns, table, alone, predicted.residual[-1], judged[-1] & ~clustered)
        if not (curves or (clustered & ~barred).any()):
            break
        columns = replace(columns, curves=curves)
        terms = Regressors.of(columns, table)
        trusted, barred = (trusted | explained) & ~clustered, (barred & ~explained) | clustered
    return Regression(columns, relations, all_cells, shared, clustered)


def _first_trusted(table: Floats, alone: Floats, compact: Compact) -> Mask:
    """The rows with no odd cell that lie near the MM fit. Neither test alone sees every fault."""
    oddness = np.abs(alone).max(axis=0)
    trusted: Mask = oddness <= max(ODD, np.quantile(oddness, 0.5))
    n_coefficients = compact.n_columns + 1
    has_target = ~np.isnan(table[:, -1])
    at = np.flatnonzero(trusted & has_target)
    at = at[one_in(1 + len(table) // 2000, len(at))]
    if n_coefficients <= min(len(at) / 3, MM_COEFFICIENTS):
        if np.isnan(table).any():
            table = np.where(np.isnan(table), np.nanmedian(table, axis=0), table)
        design = compact.design(table[:, :-1], is_worth_coding(len(at), compact.n_columns, len(compact)))
        solution = solve(Problem(ArrayRows(design.take(at), table[at, -1])), Bisquare())
        distance = np.abs(table[:, -1] - design.fitted(solution.beta))
        # Not the S-scale, which is 0 for a target that mostly takes one value.
        trusted &= ~has_target | (distance <= ODD / GAUSSIAN_MAD * np.quantile(distance[at], 0.6))
    return trusted


def _trimmed_fit(
    terms: Regressors, trusted: Mask, barred: Mask, chance: float
) -> tuple[Relations, Prediction]:
    """Refit until the trusted rows are those whose cells all pass a t test against the other ones."""
    relations = None
    for step in range(12 if len(trusted) < 1000 else 5):  # among many rows, the last few hardly matter
        relations = Relations.of(terms, trusted, relations)
        predicted = relations.predict(terms)
        dof = np.maximum(relations.dof, 2)[:, None]
        # A trusted row pulled the fit towards itself. Take that out: the deletion t.
        leverage = predicted.leverage[:, trusted]
        squares = predicted.z[:, trusted] ** 2 * (1 + leverage) / np.maximum(1 - leverage, 1e-6)
        deletion_t = np.sqrt(squares * (dof - 1) / np.maximum(dof - squares, 1e-9))
        excess = np.abs(predicted.z) / -stdtrit(dof, chance)
        excess[:, trusted] = deletion_t / -stdtrit(dof - 1, chance)
        if step < 2 and dof.max() > 30:  # many faults of one size swell the deviation, but not the median
            sizes = np.median(np.abs(predicted.z[:, trusted]), axis=1, keepdims=True) / GAUSSIAN_MAD
            excess /= sizes.clip(0.5, 1)
        worst = excess.max(axis=0)
        # The worst go first, as they may be what makes others look bad.
        to_stay = max(1, worst[trusted].max() / 2) if step >= 2 else 1
        passed = (worst <= np.where(trusted, to_stay, 1)) & ~barred
        if 2 * passed.sum() < len(passed) and passed.sum() < trusted.sum():
            break
        if step >= 2 and (passed != trusted).sum() <= len(passed) // 2000:
            break
        trusted = passed
    assert relations
    return relations, predicted


def _curves(
    columns: Columns, table: Floats, alone: Floats, residuals: Floats, usable: Mask
) -> tuple[dict[int, Curve], Mask]:
    """The target's curves, from the rows with no odd feature; and which of those rows lie near them."""
    usable = usable & (np.abs(alone[:-1]) < ODD).all(axis=0) & (np.abs(alone[-1]) < ABSURD)
    usable &= ~np.any([each.is_outside(table[:, each.index]) for each in columns.checked[:-1]], axis=0)
    features = table[:, columns.indices[:-1]].T
    if not (curves := find_curves(features[:, usable], residuals[usable])):
        return curves, np.zeros_like(usable)
    misses = np.abs(residuals - np.nansum([curve(features[k]) for k, curve in curves.items()], axis=0))
    return curves, usable & (misses < ODD * np.median(misses[usable]) / GAUSSIAN_MAD)


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(min(np.sum(steps < 0), np.sum(steps > 0)) < 0.05 * len(values))
