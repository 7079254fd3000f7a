"""Regressions on the cells that a row has, so that no verdict leans on a guess at a blank.

With P the inverse covariance of all terms and M the missing ones, the best guess at those is
-inv(P_MM) P_MO v_O, with covariance inv(P_MM). The other terms have the inverse covariance
P_OO - P_OM inv(P_MM) P_MO, which is all that their regressions on one another need.
"""

from collections.abc import Iterator

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask

BATCH_CELLS = 4_000_000


def completed(precision: Floats, V: Floats) -> tuple[Floats, Floats]:
    """Centred terms x rows with each NaN guessed, and the sum over the rows of the guesses' covariances."""
    missing, doubt = np.isnan(V), np.zeros_like(precision)
    V = np.where(missing, 0.0, V)
    for rows, M, P_MM in _batches(precision, missing):
        pulls = np.take_along_axis(V[:, rows].T @ precision, M, axis=1)
        V[M, rows[:, None]] = -np.linalg.solve(P_MM, pulls[..., None])[..., 0]
        np.add.at(doubt, (M[:, :, None], M[:, None, :]), np.linalg.inv(P_MM))
    return V, doubt


def residuals_without(
    precision: Floats, families: list[slice], pulls: Floats, missing: Mask
) -> tuple[Floats, Floats]:
    """Each family's residuals given the terms that are present, and how much the blanks widen them.

    `pulls` is P times the completed terms. A family that is itself missing has residuals of 0.
    """
    residuals = np.zeros((families[-1].stop, pulls.shape[1]))
    widening = np.ones_like(residuals)
    for rows, M, P_MM in _batches(precision, missing):
        lost = np.linalg.solve(np.linalg.cholesky(P_MM), precision[M, : len(residuals)])
        for F in families:
            present = ~missing[F.start, rows]
            at, part = rows[present], lost[present, :, F]
            covariance = np.linalg.inv(precision[F, F] - part.mT @ part)
            residuals[F, at] = np.einsum("rij,jr->ir", covariance, pulls[F, at])
            variances = covariance.diagonal(axis1=1, axis2=2) / np.linalg.inv(precision[F, F]).diagonal()
            widening[F, at] = np.sqrt(np.maximum(variances.T, 1))
    return residuals, widening


def _batches(precision: Floats, missing: Mask) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Rows that lack equally many terms, which terms each lacks, and its P_MM."""
    counts = missing.sum(axis=0)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count * len(precision) // BATCH_CELLS):
            M = np.nonzero(missing[:, rows].T)[1].reshape(len(rows), count)
            yield rows, M, precision[M[:, :, None], M[:, None, :]]
