"""Regressions on the cells that a row has, so that no verdict leans on a guess at a blank.

With P the inverse covariance of all terms and M the missing ones, the best guess at those is
-inv(P_MM) P_MO v_O, with covariance inv(P_MM). The other terms have the inverse covariance
P_OO - P_OM inv(P_MM) P_MO, which is all that their regressions on one another need.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask

BATCH_CELLS = 4_000_000


def complete(precision: Floats, V: Floats) -> Floats:
    """Guess each NaN of the centred terms x rows, in place. Returns the sum of the guesses' covariances."""
    missing, doubt = np.isnan(V), np.zeros_like(precision)
    V[missing] = 0
    for rows, pattern, M, P_MM in _batches(precision, missing):
        pulls = np.einsum("rmt,tr->rm", precision[M[pattern]], V[:, rows])
        V[M[pattern], rows[:, None]] = -np.linalg.solve(P_MM[pattern], pulls[..., None])[..., 0]
        np.add.at(
            doubt, (M[:, :, None], M[:, None]), np.linalg.inv(P_MM) * np.bincount(pattern)[:, None, None]
        )
    return doubt


def residuals_without(
    precision: Floats, families: list[slice], pulls: Floats, missing: Mask
) -> tuple[Floats, Floats]:
    """Each family's residuals given the terms that are present, and how much the blanks widen them.

    `pulls` is P times the completed terms. A family that is itself missing has residuals of 0.
    """
    residuals = np.zeros((families[-1].stop, pulls.shape[1]))
    widening = np.ones_like(residuals)
    by_size = defaultdict(list)
    for family in families:
        by_size[family.stop - family.start].append(np.arange(family.start, family.stop))
    for rows, pattern, M, P_MM in _batches(precision, missing):
        root = np.linalg.solve(np.linalg.cholesky(P_MM), precision[M, : len(residuals)])
        for F in map(np.array, by_size.values()):  # families x their terms
            P_FF = precision[F[:, :, None], F[:, None]]
            lost = np.einsum("pmfi,pmfj->pfij", root[..., F], root[..., F])
            lost[(M[..., None] == F[:, 0]).any(axis=1)] = 0  # of the missing families, whose pulls are 0
            covariance = np.linalg.inv(P_FF - lost)[pattern]
            at = F[..., None], rows
            residuals[at] = np.einsum("rfij,fjr->fir", covariance, pulls[at])
            ratios = np.einsum("rfii->fir", covariance) / np.einsum("fii->fi", np.linalg.inv(P_FF))[..., None]
            widening[at] = np.sqrt(np.maximum(ratios, 1))
    return residuals, widening


def _batches(precision: Floats, missing: Mask) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    """Rows that lack equally many terms; the pattern of each; and each pattern's M and P_MM."""
    counts = missing.sum(axis=0)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        n_batches = min(1 + len(alike) * count * len(precision) // BATCH_CELLS, len(alike))
        for rows in np.array_split(alike, n_batches):
            lacked = np.nonzero(missing[:, rows].T)[1].reshape(len(rows), count)
            M, pattern = np.unique(lacked, axis=0, return_inverse=True)
            yield rows, pattern, M, precision[M[:, :, None], M[:, None]]
