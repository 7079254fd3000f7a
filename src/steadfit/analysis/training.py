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
from typing import Any

import numpy as np
from scipy.linalg import lstsq

from steadfit.analysis.recoding import Recoding
from steadfit.core.arrays import EPS, Floats, Mask
from steadfit.core.caching import once
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.data.inputs import is_table
from steadfit.inference import estimability
from steadfit.losses import MSE
from steadfit.models.preparing import problem_of
from steadfit.neighbors import Compact
from steadfit.rows import ArrayRows, Block, Design
from steadfit.solvers import solve
from steadfit.solvers.tuning.folds import Folds
from steadfit.terms import Term


def read_with_blanks(data: Any, target: Any, **reading: Any) -> Dataset:
    """`as_dataset`, but the rows of a table that have blank features are kept, unless the user says not."""
    if is_table(data) and reading.get("blanks") is None:
        reading["blanks"] = "fill"
    return as_dataset(data, target, **reading)


def with_rows(dataset: Dataset, block: Block) -> Dataset:
    """The same table with only these rows. They keep their ids."""
    return replace(dataset, rows=ArrayRows.of(block))


def targets(dataset: Dataset) -> Floats:
    """In their own units."""
    return dataset.encoding.transform.inverse(dataset.rows.collect().y)


def _with_own_knots(dataset: Dataset) -> Encoding:
    """A curve must end where its training rows do, or a forecast would be tried as the filling of a gap."""
    encoding, block = dataset.encoding, dataset.values.collect()
    values = encoding.by_name(list(block.X.T))

    def learnt(term: Term) -> Term:
        return term.learn([variable.evaluate(values) for variable in term.variables], block.w)

    return encoding.with_terms([learnt(term) if term.penalties else term for term in encoding.columns])


class Training:
    """Rows to train on: `given`, and recoded so that every baseline occurs. Models predict the `scored`."""

    def __init__(self, given: Dataset, scored: Dataset, folds: Folds) -> None:
        self.final = scored is given  # all the rows, for the model that is kept
        if given.encoding.has_penalties and not self.final:
            encoding = _with_own_knots(given)
            given, scored = given.encoded(encoding, learn=False), scored.encoded(encoding, learn=False)
        self.given, self.scored, self.folds, self.recoding = given, scored, folds, Recoding(given)
        self.dataset, self.spans = self.recoding.apply(given), Compact.of(self.recoding.encoding).spans
        self.rows, self.problem = self.dataset.rows.collect(), problem_of(self.dataset)
        self.is_penalised = given.encoding.has_penalties

    @once
    def plain(self) -> "Training":
        """For k-NN and descent: the table's columns as they stand, in place of curves and interactions."""
        encoding = self.given.encoding
        if all(len(term.variables) == 1 and not term.penalties for term in encoding.columns):
            return self
        columns = Encoding.of(encoding.inputs, {}, encoding.target, encoding.width, fills=encoding.fills)
        columns = replace(columns, array_width=encoding.array_width)
        given = self.given.encoded(columns)
        return Training(
            given, given if self.final else self.scored.encoded(given.encoding, learn=False), self.folds
        )

    @once
    def scored_design(self) -> Design:
        return (self.rows if self.final else self.recoding.apply(self.scored).rows.collect()).design

    def settle(self, beta: Floats) -> Floats:
        """The coefficients that stand for all with the same fitted values as `beta`."""
        if self.is_penalised or not self.problem.aliased:
            return beta
        shares, null = self.problem.moments.mean[:-1], self._null_vectors
        if null.size:
            spreads, own = self._spreads(null), self._spreads(beta[:, None])[:, 0]
            # A pivoted QR, as a wide table's SVD takes seconds.
            beta = beta - null @ lstsq(spreads, own, EPS * len(own), lapack_driver="gelsy")[0]
        beta = beta.copy()
        for span in self.spans:
            effects = beta[1:][span]
            effects[self._constant[span]] = shares[span] @ effects
        return beta

    def unseen(self) -> int:
        """How many scored rows there are for which that choice matters."""
        if self.is_penalised or not self.problem.aliased:
            return 0
        test = estimability(self.problem, solve(self.problem, MSE()))
        return int(test.unknown(self.scored_design).sum()) if test else 0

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
