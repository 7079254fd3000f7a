"""The rows of a fold, and how a linear fit predicts a held-out row that they cannot account for.

Such a row has a level that they lack, or values that they never have together. Many sets of coefficients
fit the training rows equally well and disagree about it. Which of them a solver returns depends on the
baseline and on the order of the columns, so all are brought to the same one, in which:

- a level that no training row has gets the average effect of its category;
- an effect that several columns could claim is shared out to make the least sum of the variances of their
  parts, each counted once for each coefficient. So a region takes nearly all that its many towns could,
  and a new town still gets the effect of its region.

k-NN needs no such step: a new level is equally far from all the levels that it knows.
"""

from dataclasses import replace

import numpy as np

from steadfit.analysis.recoding import Recoding
from steadfit.core.arrays import Floats, Mask
from steadfit.core.caching import once
from steadfit.data.dataset import Dataset
from steadfit.inference import estimability
from steadfit.losses import MSE
from steadfit.rows import ArrayRows, Block
from steadfit.solvers import Problem, solve
from steadfit.solvers.tuning.folds import Folds


def with_rows(dataset: Dataset, block: Block) -> Dataset:
    """The same table with only these rows. They keep their ids."""
    return replace(dataset, rows=ArrayRows.of(block))


class Training:
    """Rows to train on, recoded so that every baseline occurs. The `final` ones are all the rows."""

    def __init__(self, dataset: Dataset, folds: Folds, final: bool) -> None:
        self.folds, self.final, self.recoding = folds, final, Recoding(dataset)
        self.dataset, self.spans = self.recoding.dataset(dataset), self.recoding.compact.spans
        self.rows, self.problem = self.dataset.rows.collect(), Problem(self.dataset.rows)

    def settle(self, beta: Floats) -> Floats:
        """The coefficients that stand for all with the same fitted values as `beta`."""
        if not self.problem.aliased:
            return beta
        shares, null = self.problem.moments.mean[:-1], self._null_vectors
        if null.size:
            beta = beta - null @ np.linalg.lstsq(self._spreads(null), self._spreads(beta[:, None])[:, 0])[0]
        beta = beta.copy()
        for span in self.spans:
            effects = beta[1:][span]
            effects[self._constant[span]] = shares[span] @ effects
        return beta

    def unseen(self, held_out: Block) -> Mask:
        """The rows for which that choice matters."""
        test = self.problem.aliased and estimability(self.problem, solve(self.problem, MSE()))
        return test.unknown(held_out.design) if test else np.zeros(held_out.n, bool)

    @once
    def _constant(self) -> Mask:
        """The columns of X that do not vary, such as those of absent levels."""
        return np.equal(self.problem.moments.deviation[:-1], 0)

    @once
    def _null_vectors(self) -> Floats:
        """In columns: changes of beta that move no fitted value, other than those of constant columns."""
        null = self.problem.null_space[:, np.flatnonzero(~self._constant[self.problem.aliased])]
        vectors: Floats = null if isinstance(null, np.ndarray) else null.toarray()
        return vectors

    def _spreads(self, betas: Floats) -> Floats:
        """For each column of `betas`, the terms whose squares add up to the sum that is to be least."""
        moments, coefs = self.problem.moments, betas[1:]
        spreads, baselines = coefs * moments.deviation[:-1, None], []
        for span in self.spans:
            shares = moments.mean[span]
            average, count = shares @ coefs[span], np.count_nonzero(~self._constant[span])
            spreads[span] = (coefs[span] - average) * np.sqrt(count * shares)[:, None]
            baselines.append(average * np.sqrt(count * max(1 - shares.sum(), 0)))
        return np.vstack([spreads, *baselines])
