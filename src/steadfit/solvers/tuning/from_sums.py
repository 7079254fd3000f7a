"""Cross-validation under MSE. One pass sums the products of the columns in each fold, for every fit."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.parallel import imap
from steadfit.rows import Block, Rows
from steadfit.solvers.columns import Columns
from steadfit.solvers.lasso.active_set import JITTER
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.lasso.sums import as_means, mean_losses, minimise, products_from, products_of
from steadfit.solvers.linalg import inverse_root
from steadfit.solvers.problem import Problem
from steadfit.solvers.problem.moments import measure
from steadfit.solvers.tuning.dealing import deal
from steadfit.solvers.tuning.folds import Folds

RIDGES = 50  # strengths that one eigendecomposition serves; further apart, they would lose digits
THREADED = 60  # columns, from which the fits are worth a thread each


class FromSums:
    """Arrays list the fit to all rows first, and then that to each fold's training rows."""

    is_quadratic = True
    ordinary_loss = np.inf  # under MSE, no row counts as wild

    def __init__(self, columns: Columns, folds: Folds, by_part: dict[int, Floats]) -> None:
        self.columns, self.folds = columns, folds
        parts, products = np.array(list(by_part)), np.array(list(by_part.values()))

        def means(marks: list[Any]) -> Floats:
            return as_means(np.tensordot([parts >= 0, *marks], products, 1), columns.problem.intercept)

        self.trained = means([self.folds.trains(parts, held) for held in self.folds.held])
        self.scored = means([parts == held for held in self.folds.held])
        self.n, self.weights = columns.n, np.array([by_part[held][0, 0] for held in self.folds.held])
        self.betas = np.zeros((len(self.trained), len(columns.sizes)))

    @classmethod
    def of(cls, columns: Columns) -> "FromSums":
        return cls(columns, *_summed_by_part(columns.rows, products_of))

    @classmethod
    def in_first_pass(cls, problem: Problem) -> "FromSums":
        """For narrow dense rows. The moments of the parts add up to the Problem's, which saves it a pass."""
        folds, moments = _summed_by_part(problem.rows, measure)
        vars(problem).setdefault("moments", reduce(add, moments.values()))
        columns = Columns.of(problem)
        return cls(columns, folds, {i: products_from(each, columns.shift) for i, each in moments.items()})

    def largest_pulls(self, shrinkage: Shrinkage) -> Floats:
        """On each coefficient, in any of the fits with this penalty."""
        betas = self._move(shrinkage)
        pulls = self.trained[:, -1, :-1] - (betas[:, None] @ self.trained[:, :-1, :-1])[:, 0]
        return np.asarray(np.abs(pulls).max(axis=0))

    def least_loss(self, none: Shrinkage) -> float:
        return float(mean_losses(self.scored[0], minimise(self.trained[0], none, self.betas[0])[0]))

    def follow(self, unit: Shrinkage, strengths: Floats) -> Iterator[tuple[Floats, Floats]]:
        """At each strength: the fit to all rows, and its loss followed by each fold's held-out loss."""
        for some in strengths.reshape(-1, 1 if unit.l1.any() else RIDGES):
            betas = self._move(unit.times(some[0]))[:, None] if unit.l1.any() else self._ridges(unit, some)
            if betas is None:  # so weak a ridge is lost in rounding
                return
            yield from zip(betas[0], mean_losses(self.scored, betas).T, strict=True)

    def rescored(self, scores: Floats) -> Floats:
        return scores

    def _move(self, shrinkage: Shrinkage) -> Floats:
        fits = zip(self.trained, self.betas, strict=True)
        self.betas = np.array([minimise(means, shrinkage, beta)[0] for means, beta in fits])
        return self.betas

    def _ridges(self, unit: Shrinkage, strengths: Floats) -> Floats | None:
        """Along the axes that make the Hessian and the penalty both diagonal, a ridge is a division."""
        middle, ratios = unit.times(strengths[RIDGES // 2]), strengths / strengths[RIDGES // 2]

        def path(products: Floats) -> Floats | None:
            hessian = middle.added_to(products[:-1, :-1])
            hessian += np.diag(JITTER * hessian.diagonal() + (hessian.diagonal() == 0))
            if not isinstance(root := inverse_root(hessian), np.ndarray):
                return None
            shares, turn = np.linalg.eigh((root.T * middle.l2) @ root)  # of the Hessian, the penalty's
            axes, shares = root @ turn, shares.clip(0, 1)
            return np.asarray((products[-1, :-1] @ axes / (1 - shares + np.outer(ratios, shares))) @ axes.T)

        paths = list((imap if len(unit.l2) > THREADED else map)(path, self.trained))
        return None if any(each is None for each in paths) else np.array(paths)


def _summed_by_part(rows: Rows, summarise: Callable[[Block], Any]) -> tuple[Folds, dict[int, Any]]:
    folds, part_of = deal(rows)
    return folds, rows.reduce(partial(_by_part, summarise, part_of), _merged)


def _by_part(summarise: Callable[[Block], Any], part_of: Callable[[Block], Ints], block: Block) -> Any:
    parts = part_of(block)
    try:
        present = np.flatnonzero(np.bincount(parts)).tolist()
        return {i: summarise(block.take(np.flatnonzero(parts == i))) for i in present}
    except ValueError:
        block.check_finite()  # names the first bad cell of all
        raise


def _merged(left: dict[int, Any], right: dict[int, Any]) -> dict[int, Any]:
    return left | {i: left[i] + each if i in left else each for i, each in right.items()}
