"""What a linear fit learns from its training rows beyond the coefficients: on request, or kept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from steadfit import inference
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.data.encoding import Encoding
from steadfit.inference import Errors, Estimability, Goodness, Noise, Unavailable
from steadfit.models.extent import Extent
from steadfit.rows import Design
from steadfit.solvers import Problem, Solution

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class KeptFigures:
    """Those of a saved or pickled model. Text stands for one that could not be worked out, and says why."""

    goodness: Goodness | str
    errors: dict[str, Errors] | str
    noise: Noise | str
    estimability: Estimability | None
    extent: Extent | None

    def kept(self) -> "KeptFigures":
        return self

    def may_be_far(self, design: Design) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class LiveFigures:
    """Each is worked out when first asked for. A failure is not kept: changed data may be put back."""

    problem: Problem
    solution: Solution
    encoding: Encoding

    @once
    def goodness(self) -> Goodness:
        with _needed_for("R²"):
            return inference.goodness(self.problem, self.solution, self.encoding.names, self.encoding.target)

    @once
    def errors(self) -> dict[str, Errors]:
        with _needed_for("standard errors"):
            return inference.standard_errors(self.problem, self.solution, self.encoding.restatement)

    @once
    def noise(self) -> Noise:
        with _needed_for("prediction intervals"):
            return inference.noise(self.problem, self.solution)

    @once
    def estimability(self) -> Estimability | None:
        return inference.estimability(self.problem, self.solution)

    @once
    def extent(self) -> Extent | None:
        try:
            inference.check_unchanged(self.problem)
            return Extent.of(self.problem.rows, self.encoding)
        except DataError:  # the training rows are no longer to be had, and predicting must not need them
            return None

    def kept(self) -> KeptFigures:
        goodness, errors = or_reason(lambda: self.goodness), or_reason(lambda: self.errors)
        return KeptFigures(goodness, errors, or_reason(lambda: self.noise), self.estimability, self.extent)

    def may_be_far(self, design: Design) -> bool:
        """Most new rows are plainly not, and so cost no pass over the training rows for their extent."""
        return not self._least_extent.holds(design)

    @once
    def _least_extent(self) -> Extent:
        return Extent.at_least(self.problem.moments.mean, self.problem.moments.deviation, self.encoding)


def or_reason(work_out: Callable[[], T]) -> T | str:
    try:
        return work_out()
    except Unavailable as reason:
        return str(reason)


def or_raise(figure: T | str) -> T:
    if isinstance(figure, str):
        raise Unavailable(figure)
    return figure


@contextmanager
def _needed_for(figure: str) -> Iterator[None]:
    try:
        yield
    except DataError as reason:
        raise Unavailable(f"No {figure}. {reason}") from None
