"""What a solver is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from steadfit.core.arrays import Floats
from steadfit.losses import Loss
from steadfit.solvers.problem import Problem


class Status(StrEnum):
    CONVERGED = "converged"  # an optimality check passed: a duality gap or a gradient
    DESCENDING = "still descending"
    OSCILLATING = "oscillating"
    DIVERGED = "diverged"
    STALLED = "stalled"
    ON_GRID = "best on the grid"
    ON_EDGE = "on the edge of the grid"


@dataclass(frozen=True)
class History:
    """One entry for the start and one for each step."""

    loss: Floats
    parameters: Floats  # intercept first, in the user's units
    gradient_norm: Floats

    def __len__(self) -> int:
        return len(self.loss)


@dataclass(frozen=True)
class Solution:
    beta: Floats  # intercept first, in the user's units
    objective: float
    loss: Loss  # with whatever the solver tuned filled in, such as Huber's delta
    status: Status
    message: str  # the evidence for the status, or what to do next
    history: History | None = field(default=None, metadata={"saved": False})
    details: Mapping[str, Any] = field(default_factory=dict, metadata={"saved": False})  # the method's own


class Solver(ABC):
    """Frozen settings for one way to minimise a loss."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def accepts(self, loss: Loss) -> bool: ...

    @abstractmethod
    def solve(self, problem: Problem, loss: Loss) -> Solution: ...
