"""What a linear fit learns from its training rows beyond the coefficients: on request, or kept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from steadfit import inference
from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.data.encoding import Encoding
from steadfit.inference import SAVED_KINDS, Errors, Estimability, Goodness, Noise, Unavailable
from steadfit.models.codec import check_array
from steadfit.models.extent import Extent
from steadfit.rows import ArrayRows, Dense, Rows
from steadfit.solvers import Problem, Solution
from steadfit.solvers.absorbed import Panel

T = TypeVar("T")

SMALL = 20_000  # cells, which are quicker to copy and compare than to measure again


@dataclass(frozen=True, eq=False)
class KeptFigures:
    """Those of a saved or pickled model. Text stands for one that could not be worked out, and says why."""

    goodness: Goodness | str
    errors: dict[str, Errors | str] | str
    noise: Noise | str
    estimability: Estimability | None = None
    extent: Extent | None = None

    def kept(self, no_errors: str = "") -> "KeptFigures":
        return self

    @property
    def gaussian_noise(self) -> Noise | str:
        return self.noise

    def knows_errors(self, kind: str) -> bool:
        """Whether `errors_of` has nothing to work out."""
        return True

    def errors_of(self, kind: str) -> Errors:
        unknown = f'A loaded or unpickled model keeps no errors of the kind "{kind}". Fit again.'
        return or_raise(or_raise(self.errors).get(kind, unknown))

    def are_near(self, ends: Floats) -> bool:
        return self.extent is not None and self.extent.holds(ends)

    def check(self, encoding: Encoding) -> None:
        """That they belong to a fit of these columns."""
        width = len(encoding.names)
        for kind in SAVED_KINDS if isinstance(self.errors, dict) else ():
            if isinstance(errors := or_raise(self.errors)[kind], Errors):
                _check_errors(errors, width + 1)
        width = encoding.n_columns  # with those of absorbed effects
        if isinstance(noise := self.noise, Noise):
            noise.check(width)
            if axes := noise.axes:
                check_array(width, centre=axes.centre)
                check_array(width + 1, levels=axes.levels)
                check_array(width + 1, axes.basis.shape[-1], basis=axes.basis)
        if self.estimability:
            check_array(width + 1, self.estimability.probes.shape[-1], probes=self.estimability.probes)
        if self.extent:
            check_array(len(encoding.number_columns), **vars(self.extent))
            if (self.extent.columns != encoding.number_columns).any():
                raise ValueError("'extent' names the wrong columns")


class LiveFigures:
    """Each is worked out when first asked for. A failure is not kept: changed data may be put back."""

    def __init__(
        self, problem: Problem, solution: Solution, encoding: Encoding, refusal: str = "", n_chosen: int = 0
    ) -> None:
        self.problem, self.solution, self.encoding = problem, solution, encoding
        self.refusal = refusal  # why the fit has no standard errors, if that is known in advance
        self.n_chosen = n_chosen  # of the terms, from these same rows
        self._errors: dict[str, Errors] = {}
        self._snapshot = _snapshot(problem.rows)

    def check_rows(self) -> None:
        """A fit refers to the caller's arrays without copying them, so they may have changed since."""
        problem = self.problem.listed if isinstance(self.problem, Panel) else self.problem
        if not problem.rows.in_memory:
            return  # streamed files and clusters check themselves in every pass
        with suppress(DataError):
            if self._snapshot and self._snapshot == _snapshot(problem.rows):
                return
            if problem.moments.agrees_with(problem.on(problem.rows).moments):
                return
        raise Unavailable("The training data has changed since the fit. Fit again, or fit a copy of it.")

    @once
    def goodness(self) -> Goodness:
        with _explained("R²"):
            found = inference.goodness(self.problem, self.solution, self.encoding)
        if self.solution.loss.quantile_level or self.encoding.transform:
            with suppress(
                DataError
            ):  # the training rows are no longer to be had, and a summary must not need them
                self.check_rows()
                return inference.with_passes(found, self.problem, self.solution, self.encoding)
        return found

    def knows_errors(self, kind: str) -> bool:
        return kind in self._errors or bool(self.refusal)

    def errors_of(self, kind: str) -> Errors:
        if self.refusal:
            raise Unavailable(f"No standard errors. {self.refusal}")
        if kind not in self._errors:
            problem, solution = self.problem, self.solution
            is_squared = solution.loss.exact_form == "squared"
            with _explained("standard errors"):
                if not (is_squared and isinstance(problem, Panel) and problem.demeaned.is_held):
                    self.check_rows()
                self._errors[kind] = inference.standard_errors(
                    problem, solution, self.encoding.restatement, kind
                )
        return self._errors[kind]

    @once
    def noise(self) -> Noise:
        with _explained("prediction intervals"):
            self.check_rows()
            return inference.noise(self.problem, self.solution, self.encoding, self.n_chosen)

    @once
    def gaussian_noise(self) -> Noise:
        if self.problem.penalty or isinstance(self.problem, Panel):
            return self.noise
        with _explained("prediction intervals"):
            self.check_rows()
            return inference.gaussian_noise(self.problem, self.solution)

    @once
    def estimability(self) -> Estimability | None:
        return inference.estimability(self.problem, self.solution)

    @once
    def extent(self) -> Extent | None:
        try:
            self.check_rows()
            return Extent.of(self.problem, self.encoding)
        except DataError:  # the training rows are no longer to be had, and predicting must not need them
            return None

    def kept(self, no_errors: str = "") -> KeptFigures:
        """`no_errors` is a reason to keep none."""
        goodness = or_reason(lambda: self.goodness)
        errors = no_errors or {kind: or_reason(partial(self._kept_errors, kind)) for kind in SAVED_KINDS}
        return KeptFigures(goodness, errors, or_reason(lambda: self.noise), self.estimability, self.extent)

    def are_near(self, ends: Floats) -> bool:
        """Whether rows with these extremes are known to be near. Most plainly are, and cost no pass."""
        return self._least_extent.holds(ends) or (self.extent is not None and self.extent.holds(ends))

    def _kept_errors(self, kind: str) -> Errors:
        return self.errors_of(kind).kept()

    @once
    def _least_extent(self) -> Extent:
        return Extent.at_least(self.problem.moments, self.encoding)


@contextmanager
def _explained(figure: str) -> Iterator[None]:
    try:
        yield
    except DataError as reason:
        raise Unavailable(f"No {figure}. {reason}") from None


def _snapshot(rows: Rows) -> list[bytes]:
    if (
        not (isinstance(rows, ArrayRows) and isinstance(rows.design, Dense))
        or rows.design.values.size > SMALL
    ):
        return []
    return [each.tobytes() for each in (rows.design.values, rows.y, rows.w) if each is not None]


def _check_errors(errors: Errors, size: int) -> None:
    check_array(size, gaps=True, beta=errors.beta, stderr=errors.stderr, own_dfs=errors.own_dfs)
    if (positions := errors.restated) is not None:
        check_array(len(positions), len(positions), restating=errors.restating)
        are_within = positions.ndim == 1 and ((positions >= 0) & (positions < size)).all()
        if errors.restating is None or not are_within:
            raise ValueError("'restated' names the wrong coefficients")
    for joint in filter(None, [errors.joint, errors.joint and errors.joint.for_tests]):
        check_array(size, gaps=True, beta=joint.beta, dfs=joint.dfs)
        check_array(size - 1, size - 1, scatter=joint.scatter)
        check_array(size, 0 if joint.root is None else joint.root.shape[-1], root=joint.root)


def or_reason(work_out: Callable[[], T]) -> T | str:
    try:
        return work_out()
    except Unavailable as reason:
        return str(reason)


def or_raise(figure: T | str) -> T:
    if isinstance(figure, str):
        raise Unavailable(figure)
    return figure
