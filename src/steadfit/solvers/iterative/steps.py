"""Rules for the next step. Each yields points until it can go no further; the driver stops it."""

from collections.abc import Iterator
from itertools import count, islice
from math import inf, isfinite

import numpy as np

from steadfit.core.errors import DataError
from steadfit.solvers.iterative.landscape import Landscape, Point
from steadfit.solvers.linalg import norm

SUFFICIENT = 1e-4  # Armijo's share of the fall that the gradient promises
PATIENCE = 20  # steps without a new best before a subgradient step is halved
DILATION = 3.0
OVERSHOOT = 1e6  # a stride that multiplies the first loss by this is taken back
SEARCHED_STEPS = 150  # a smooth loss that needs more has bends sharp enough to treat as corners
MAX_DILATED = 1200  # coefficients: each needs about 8 steps, and each step a square matrix of them all


def fixed(landscape: Landscape, point: Point, step: float, momentum: float = 0.0) -> Iterator[Point]:
    """The textbook's rule, with Polyak's heavy ball for momentum."""
    move = np.zeros_like(point.at)
    while True:
        move = momentum * move + step * point.gradient if momentum else step * point.gradient
        before, point = point, landscape(landscape.thresholded(point.at - move, step))
        move = move if landscape.l1 is None else before.at - point.at
        yield point


def searched(landscape: Landscape, point: Point, step: float | None, momentum: float) -> Iterator[Point]:
    """Halve each step until the loss falls enough.

    The first try is `step`, or else the inverse of the curvature last met (Barzilai and Borwein).
    """
    size = step or landscape.safe_step(point.at)
    move = np.zeros_like(point.at)
    while True:
        move = momentum * move - size * point.gradient
        while not falls(point, new := landscape(landscape.thresholded(point.at + move, size))):
            size /= 2
            move = -size * point.gradient
            if size == 0:
                return
        if new.at.tobytes() == point.at.tobytes():
            return
        move = move if landscape.l1 is None else new.at - point.at
        bend = float(move.dot(new.gradient - point.gradient))
        inverse_curvature = float(move.dot(move)) / bend if bend > 0 else 4 * size
        size = step or min(inverse_curvature, 1e3 * size)
        point = new
        yield point


def falls(old: Point, new: Point) -> bool:
    """A convex loss that still slopes down at the new point has fallen, even if rounding hides it."""
    move, l1_change = new.at - old.at, new.l1 - old.l1
    promised = SUFFICIENT * (move.dot(old.gradient) + l1_change)
    fell_enough = new.height < old.height + min(promised, 0)
    return isfinite(new.loss) and bool(fell_enough or move.dot(new.gradient) + l1_change <= 0)


def shrinking(landscape: Landscape, point: Point, step: float, momentum: float) -> Iterator[Point]:
    """Subgradient steps that are halved whenever they stop finding better points."""
    best = point
    for halvings in range(60):
        idle = 0
        for point in fixed(landscape, best, step / 2**halvings, momentum):
            yield point
            best, idle = (point, 0) if point.height < best.height else (best, idle + 1)
            if idle > PATIENCE * (1 + halvings):
                break


def dilated(landscape: Landscape, point: Point) -> Iterator[Point]:
    """Subgradient steps that shrink across each crease they meet, but not along it (Shor's r-algorithm)."""
    metric, gradient = np.eye(len(point.at)), landscape.subgradient
    length = landscape.safe_step(point.at) * norm(gradient(point))
    best, idle, ceiling = point, 0, OVERSHOOT * abs(point.loss) or inf
    while idle < PATIENCE * (5 + len(metric)):
        seen = gradient(point) @ metric
        if not (size := norm(seen)) > 0:
            return
        direction, before = metric @ seen / size, point
        for strides in count(1):
            point = landscape(point.at - length * direction)
            if not point.loss < ceiling:
                point, length = before, length / 8
                break
            if direction @ gradient(point) <= 0:
                break
            length *= 1.5 if strides > 2 else 1.0
        yield point
        best, idle = (point, 0) if point.height < best.height else (best, idle + 1)
        crease = (gradient(point) - gradient(before)) @ metric
        if (size := norm(crease)) > 0:
            crease /= size
            metric -= (1 - 1 / DILATION) * np.outer(metric @ crease, crease)


def automatic(landscape: Landscape, point: Point, momentum: float = 0.0) -> Iterator[Point]:
    """The rule that needs no settings."""
    can_dilate = len(point.at) <= MAX_DILATED
    if landscape.smooth:
        rule = searched(landscape, point, None, momentum)
        for point in islice(rule, SEARCHED_STEPS if can_dilate else None):
            yield point
    if can_dilate:
        yield from dilated(landscape, point)


def check_automatic(landscape: Landscape) -> None:
    if (size := len(landscape.coordinates.free)) > MAX_DILATED and not landscape.smooth:
        raise DataError(
            f"On a loss with corners, descent chooses its own steps for up to {MAX_DILATED:,} coefficients, "
            f"and this model has {size:,}. Leave the solver out for the exact fit, or give a step."
        )
