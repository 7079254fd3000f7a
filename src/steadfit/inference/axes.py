"""Axes z on which the training rows' mean of z z' is the identity, for dense rows and for grouped ones."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.inference.covariance import UserMap
from steadfit.rows import Block, Dense, Design
from steadfit.rows.design import Bordered, Grouped, Matrix, restated
from steadfit.solvers import Problem
from steadfit.solvers.problem.grouping import Grouping

REFINE = 100.0  # beyond this condition number the factor is too rough to tell a leverage of 1
MAX_KEPT = 1_000_000  # numbers in the axes that a model keeps


class Projected(NamedTuple):
    """Rows, with the squared length of each one's z. Sums over `design` become sums over z by `whiten`."""

    design: Design
    squared_length: Floats

    def gram(self, mass: Floats) -> Any:
        """For masses of any sign."""
        if isinstance(self.design, Dense):
            return np.dot(self.design.values.T * mass, self.design.values)
        gram = self.design.gram(mass.clip(0))
        return gram - self.design.gram(-mass.clip(None, 0)) if mass.min(initial=0) < 0 else gram

    def quadratic(self, matrix: Any) -> Floats:
        """x' matrix x for each row of `design`."""
        if isinstance(self.design, Grouped):
            return self.design.quadratic_form(matrix)
        return self.design.quadratic(matrix)


@dataclass(frozen=True, eq=False)
class Axes:
    """z = [1, x - centre] basis. The axes of a large category's levels are left out of `basis`."""

    centre: Floats
    basis: Floats
    levels: Floats | None = None  # [1 x] levels is the squared length along those axes

    def z(self, design: Design) -> Floats:
        if not isinstance(design, Dense):
            return design.fitted(self.to_user().rest)
        columns: Floats = np.dot(self.basis[1:].T, (design.values - self.centre).T)
        columns += self.basis[0][:, None]
        return columns.T

    def project(self, design: Design) -> Projected:
        z = self.z(design)
        along_levels = 0.0 if self.levels is None else design.fitted(self.levels)
        return Projected(Dense(z), squared_length(z) + along_levels)

    def whiten(self, sums: Any) -> Any:
        return sums

    def unwhiten(self, root: Any, middle: Any) -> Any:
        """The covariance root middle root' of coefficients on z, for those on the projected design."""
        return root @ middle @ root.T

    def identity(self) -> Matrix:
        return np.eye(self.basis.shape[1])

    def times(self, matrix: Any) -> "Axes":
        """The axes z `matrix`."""
        return Axes(self.centre, self.basis @ matrix)

    def to_user(self) -> UserMap:
        """From coefficients on z to the user's intercept and coefficients."""
        return UserMap(None, np.vstack([self.basis[0] - self.centre @ self.basis[1:], self.basis[1:]]))

    def kept(self) -> "Axes | None":
        """As a model keeps them for new rows, unless they are too large."""
        return self if self.basis.shape[1] ** 2 <= MAX_KEPT else None


@dataclass(frozen=True, eq=False)
class GroupedAxes:
    """The same operations, without writing out z."""

    grouping: Grouping
    basis: Bordered
    restore: Any  # sparse, from coefficients on the grouped columns to the user's

    @once
    def inverse_gram(self) -> Bordered:
        """The entries of basis basis' that a row can meet."""
        return self.basis.bordered_product(self.basis.T)

    def project(self, design: Design) -> Projected:
        grouped = self.grouping.apply(design)
        return Projected(grouped, grouped.quadratic_form(self.inverse_gram))

    def whiten(self, sums: Any) -> Any:
        """A Gram matrix or a vector of sums over the projected design, as that over z."""
        return restated(sums, self.basis) if isinstance(sums, Bordered) else self.basis.T @ sums

    def unwhiten(self, root: Any, middle: Any) -> Any:
        """Only the entries that a row can meet."""
        back = self.basis @ root
        return back.bordered_product(middle).bordered_product(back.T)

    def identity(self) -> Matrix:
        return Bordered.from_diagonal(np.ones(len(self.basis.T)), len(self.basis.levels))

    def times(self, matrix: Any) -> "GroupedAxes":
        return GroupedAxes(self.grouping, self.basis @ matrix, self.restore)

    def to_user(self) -> UserMap:
        return UserMap(*self.basis.after(self.restore))

    def kept(self) -> Axes | None:
        n_levels, rank = len(self.basis.levels), len(self.basis.T)
        if rank * (rank - n_levels) > MAX_KEPT:
            return None
        levels, rest = self.to_user()
        return Axes(np.zeros(len(rest) - 1), rest, levels @ self.basis.levels)


AnyAxes: TypeAlias = Axes | GroupedAxes


def axes_of(problem: Problem) -> AnyAxes:
    if grouped := problem.grouped:
        return GroupedAxes(grouped.grouping, grouped.basis, grouped.restore)
    moments, factor = problem.dense_moments, problem.dense_factor
    centre = moments.mean[:-1] * problem.intercept
    basis = factor.basis((moments.origin[:-1] - centre) + moments.offset[:-1], problem.intercept)
    if factor.condition > REFINE and not problem.penalty:
        mean = problem.rows.reduce(partial(_gram, Axes(centre, basis))) / moments.weight
        basis = solve_triangular(np.linalg.cholesky(mean), basis.T, lower=True).T
    return Axes(centre, np.ascontiguousarray(basis))


def _gram(axes: Axes, block: Block) -> Floats:
    return Dense(axes.z(block.design)).products(block.w)


def squared_length(z: Floats) -> Floats:
    length: Floats = np.einsum("ij,ij->i", z, z)
    return length
