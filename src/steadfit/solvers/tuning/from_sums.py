"""Cross-validation under MSE. One pass sums the products of the columns in each fold, for every fit."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block, Rows
from steadfit.solvers.lasso.active_set import JITTER, minimise_quadratic
from steadfit.solvers.lasso.columns import Columns
from steadfit.solvers.lasso.mean_loss import products_from, products_of
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.linalg import inverse_root
from steadfit.solvers.problem import Problem
from steadfit.solvers.problem.moments import measure
from steadfit.solvers.tuning.dealing import deal
from steadfit.solvers.tuning.folds import Folds

TOLERANCE = 1e-10  # on a gradient, relative to the sizes of its column and of the target
RIDGES = 50  # strengths that one eigendecomposition serves; further apart, they would lose digits


class FromSums:
    """Arrays list the fit to all rows first, and then that to each fold's training rows."""

    is_quadratic, curvature = True, 1.0

    def __init__(self, columns: Columns, folds: Folds, by_part: dict[int, Floats]) -> None:
        self.columns, self.folds = columns, folds
        parts, products = np.array(list(by_part)), np.array(list(by_part.values()))

        def means(marks: list[Any]) -> Floats:
            sums = np.tensordot([parts >= 0, *marks], products, 1)
            return np.asarray(sums / sums[:, :1, :1])

        self.trained = means([self.folds.trains(parts, held) for held in self.folds.held])
        self.scored = means([parts == held for held in self.folds.held])
        self.n, self.weights = columns.n, np.array([by_part[held][0, 0] for held in self.folds.held])
        if not columns.problem.intercept:  # a column of zeros, whose coefficient stays 0
            self.trained[:, 0] = self.trained[:, :, 0] = 0.0
        self.tolerance = TOLERANCE * columns.sizes * np.sqrt(self.trained[0, -1, -1])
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
        return float(_losses(self.scored[0], self._fit(none, 0)[None])[0])

    def follow(self, unit: Shrinkage, strengths: Floats) -> Iterator[tuple[Floats, Floats]]:
        """At each strength: the fit to all rows, and its loss followed by each fold's held-out loss."""
        for some in strengths.reshape(-1, 1 if unit.l1.any() else RIDGES):
            betas = self._move(unit.times(some[0]))[:, None] if unit.l1.any() else self._ridges(unit, some)
            yield from zip(betas[0], _losses(self.scored, betas).T, strict=True)

    def rescored(self, scores: Floats) -> Floats:
        return scores

    def _move(self, shrinkage: Shrinkage) -> Floats:
        self.betas = np.array([self._fit(shrinkage, k) for k in range(len(self.betas))])
        return self.betas

    def _fit(self, shrinkage: Shrinkage, k: int) -> Floats:
        hessian, beta = shrinkage.added_to(self.trained[k, :-1, :-1]), self.betas[k]
        descent = self.trained[k, -1, :-1] - hessian @ beta
        return minimise_quadratic(hessian, descent, beta, shrinkage.l1, self.tolerance)

    def _ridges(self, unit: Shrinkage, strengths: Floats) -> Floats:
        """Along the axes that make the Hessian and the penalty both diagonal, a ridge is a division."""
        middle, betas = unit.times(strengths[RIDGES // 2]), []
        for products in self.trained:
            hessian = middle.added_to(products[:-1, :-1])
            hessian += np.diag(JITTER * hessian.diagonal() + (hessian.diagonal() == 0))
            if not isinstance(root := inverse_root(hessian), np.ndarray):  # the ridge is lost in rounding
                return np.zeros((len(self.trained), 0, len(hessian)))
            shares, turn = np.linalg.eigh((root.T * middle.l2) @ root)  # of the Hessian, the penalty's
            axes, shares = root @ turn, shares.clip(0, 1)
            stiffness = 1 - shares + np.outer(strengths / strengths[RIDGES // 2], shares)
            betas.append((products[-1, :-1] @ axes / stiffness) @ axes.T)
        return np.array(betas)


def _losses(products: Floats, betas: Floats) -> Floats:
    """Half the mean squared residual, for each row of `betas`."""
    residual = np.concatenate([-betas, np.ones((*betas.shape[:-1], 1))], axis=-1)
    return np.asarray(np.vecdot(residual @ products, residual).clip(0) / 2)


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
