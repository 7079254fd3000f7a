"""The default curvature, under any loss: a secant of the slope, as wide as the fit's own uncertainty.

An interval asks how far the fit can move before the scores pull it back. So what counts is the mean
curvature over that distance, and not the curvature at the fit, which a quantile lacks and which a few rows
show badly. Each row's secant spans two standard errors of its fitted value to either side. Those errors
come from the curvature in turn, and a few rounds settle both (after Brown and Wang's induced smoothing,
2005). A small or noisy group widens its own windows, and no model of the noise is needed.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import exp, inf
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.axes import Projected
from steadfit.inference.geometry import Geometry
from steadfit.inference.scores import Rule
from steadfit.inference.training import indicator_columns
from steadfit.inference.uncertainty import Unavailable
from steadfit.inference.variance.sandwich import NO_CURVATURE, Sandwich, weights
from steadfit.inference.variance.ties import tie_meat
from steadfit.rows import Block

WIDTH = 2.2  # standard errors
ROUNDS = 4
LEAN = 0.3  # of a far quantile's window towards the sparse side, as the dense side flatters the density
WIDEST = 3.0  # times the noise, for a loss that flattens: beyond that its secants vanish
STEADY = 0.05  # up to this leverage among the curved rows, a smooth loss's own curvature will do


@dataclass(frozen=True, kw_only=True)
class Secants(Rule):
    geometry: Geometry
    spread: Any  # the covariance from which the windows come, on the projected design
    width: float  # in standard errors
    limits: tuple[float, float]  # of a window
    is_clipped: bool = False  # at 0, where a loss that is not convex bends the wrong way

    def curvature(self, block: Block, rows: Projected | None = None) -> Floats:
        rows = rows or self.geometry.axes.project(block.design)
        r, slope, tau = self.residual(block), self.loss.slope, self.tau or 0.5
        window = (self.width * np.sqrt(rows.quadratic(self.spread).clip(0))).clip(*self.limits)
        here, above = slope(r), 0.5 + LEAN * (2 * tau - 1) ** 5
        secant = (above * (here - slope(r - window)) + (1 - above) * (slope(r + window) - here)) / window
        # One row's worth of each direction takes the chord through the loss's middle, which is never flat.
        far = np.maximum(np.abs(r), window)
        chord = self.side * np.abs(slope(far) - slope(-far)) / far
        share = self.geometry.leverage(block, rows.squared_length).clip(None, 1.0)
        secant = secant.clip(0) if self.is_clipped else secant
        return np.asarray(secant * (1.0 if self.rounding else 1 - share) + share * chord)


def with_secants(sandwich: Sandwich) -> tuple[Sandwich, Any]:
    """The sandwich with B from secants, and what ties in the target add to its M."""
    fitted, rule = sandwich.fitted, sandwich.rule
    problem, geometry = fitted.problem, fitted.geometry
    n, axes, identity = fitted.n, geometry.axes, geometry.axes.identity()
    is_steady = sandwich.largest_leverage < STEADY * sandwich.means.curved and not rule.rounding
    if rule.loss.exact_form == "squared" or (is_steady and sandwich.has_curvature(1 / 3)):
        return sandwich, 0.0 * identity

    n_off, log_total, nearest = problem.rows.reduce(partial(_sizes, rule))
    if not n_off:
        raise Unavailable("Every row lies on the fit, so the noise has no scale.")
    noise = 1.9 * exp(log_total / n_off)  # for Gaussian residuals, their standard deviation
    tied = (n - n_off - len(identity)) / n if rule.rounding else 0.0
    least = 0.8 * min(nearest) if tied > 0 else 1e-6 * noise
    limits = least, inf if rule.loss.convex else WIDEST * noise
    spread = even = axes.unwhiten(identity, 1.5 * noise**2 / n * identity)
    # With many coefficients a fitted value errs by much of the noise, and so wide a secant is too flat. Near
    # the median small levels need all that width, or the rows that their effects sit on pass for curvature.
    spared = len(indicator_columns(problem)) * 2 * rule.side
    width = WIDTH * min((fitted.df + spared) / n, 1.0) ** 0.5
    secants = Secants(**vars(rule), geometry=geometry, spread=spread, width=width, limits=limits)
    for attempt in range(ROUNDS):
        sandwich = _with_bread(sandwich, secants)
        if sandwich.root is None:
            sandwich = _with_bread(sandwich, secants := replace(secants, is_clipped=True))
        if sandwich.root is None:
            raise Unavailable(NO_CURVATURE)
        if sandwich.is_ample or attempt == ROUNDS - 1:
            break
        # The fewer rows there are to a coefficient, the less each can show of its own noise.
        found = even + fitted.df / n * (axes.unwhiten(sandwich.root, sandwich.middle(sandwich.meat)) - even)
        spread = (spread + found) / 2 if attempt else found  # whole steps would swing to and fro
        secants = replace(secants, spread=spread)
    return sandwich, tied * tie_meat(sandwich) if tied > 0 else 0.0 * identity


def _with_bread(sandwich: Sandwich, secants: Secants) -> Sandwich:
    fitted = sandwich.fitted
    bread, total = fitted.problem.rows.reduce(partial(_bread, secants, fitted.unit))
    means = sandwich.means._replace(curvature=total / fitted.n)
    return replace(sandwich, rule=secants, bread=fitted.geometry.axes.whiten(bread), means=means)


def _bread(secants: Secants, unit: float, block: Block) -> tuple[Any, float]:
    rows = secants.geometry.axes.project(block.design)
    mass = weights(unit, block) * secants.curvature(block, rows)
    return rows.gram(mass), float(mass.sum())


def _sizes(rule: Rule, block: Block) -> tuple[float, float, list[float]]:
    """Of the residuals that are not zero: their number, the sum of their logarithms, and the least."""
    sizes = np.abs(rule.residual(block))
    copies, sizes = block.copies[sizes > 0], sizes[sizes > 0]
    return float(copies.sum()), float(np.dot(copies, np.log(sizes))), [float(sizes.min(initial=inf))]
