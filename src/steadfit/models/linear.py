"""The result of `sf.fit`. Whatever is beyond the coefficients is worked out when first asked for."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from steadfit import inference
from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.core.parallel import CORES, imap
from steadfit.core.settings import one_of
from steadfit.core.wording import listing, quote
from steadfit.data.dataset import Dataset, Encoding
from steadfit.inference import SAVED_KINDS, Errors, Goodness, Units, t_quantile, tail
from steadfit.losses import AnyPenalty, Loss
from steadfit.models import codec, frames, hypotheses
from steadfit.models.base import Bounds, Model, warn_of_rows
from steadfit.models.extent import extremes, widest
from steadfit.models.figures import KeptFigures, LiveFigures, or_raise, or_reason
from steadfit.models.parts import Parts
from steadfit.models.ranking import ranked_terms
from steadfit.rows import Dense, Design
from steadfit.solvers import History, Problem, Solution, Solver, Status
from steadfit.solvers.tuning.path import Path
from steadfit.text.fit import FitText, equation, fit_repr, loss_label, penalty_words
from steadfit.text.terms import is_folded

if TYPE_CHECKING:
    import polars as pl

NO_ROWS = "This needs the training data, which a loaded or unpickled model does not keep."
MOST_CHOSEN = 300  # coefficients of an automatic model; the errors of more take longer than choosing it did
UNTESTED = (
    "No p-values: these terms were chosen on the same rows. "
    "A fit that has its rows works out errors on request, in fit.table() and fit.test()."
)
MOST_WORK = 5e9  # about five seconds
SLOW = (
    "No standard errors, as they take long beside two large categories. "
    "Absorb those, or ask with fit.table() or --errors robust."
)
CACHED_CELLS = 1 << 18  # of a large array, so many are checked and predicted while they are in the cache


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """A fitted linear model, in the user's units."""

    kind = "linear"

    solution: Solution  # on the design's columns, where powers are about a centre
    encoding: Encoding
    n_rows: int
    rank: int  # the coefficients estimated, the intercept included
    has_intercept: bool
    aliased: tuple[str, ...]
    n_dropped: int
    figures: KeptFigures | LiveFigures
    solver: Solver | None = field(default=None, metadata={"saved": False})
    dataset: Dataset | None = field(default=None, metadata={"saved": False})  # nor does a pickle keep it
    penalty: AnyPenalty | None = None  # with its strength
    path: Path | None = None  # if that was tuned
    freedom: tuple[float, ...] = ()  # if there are curves or shrunk levels, each term's effective degrees
    units: Units = field(default_factory=Units)  # from fitted values to predictions
    choices: tuple[str, ...] = ()  # what `sf.auto` decided, in words
    giveaways: tuple[str, ...] = ()  # and the columns that seem to give the target away
    n_observations: int = 0  # the sum of the counts, if the rows have any
    kept_parts: Parts | None = None  # `parts`, for a model that has no rows

    @once
    def beta(self) -> Floats:
        """The intercept, then the coefficients."""
        beta = self.encoding.to_raw(self.solution.beta[: 1 + len(self.encoding.names)])
        beta.setflags(write=False)
        return beta

    @property
    def intercept(self) -> float:
        return float(self.beta[0])

    @property
    def coef(self) -> Floats:
        return self.beta[1:]

    @property
    def loss(self) -> Loss:
        return self.solution.loss

    @property
    def objective(self) -> float:
        return self.solution.objective

    @property
    def status(self) -> Status:
        return self.solution.status

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def message(self) -> str:
        return self.solution.message

    @property
    def details(self) -> Mapping[str, Any]:
        return self.solution.details

    @once
    def history(self) -> History | None:
        history = self.solution.history
        return history and replace(history, parameters=self.encoding.to_raw(history.parameters.T).T)

    @property
    def df(self) -> int:
        """Residual degrees of freedom."""
        return (self.n_observations or self.n_rows) - self.rank

    @property
    def formula(self) -> str:
        """Text that `sf.fit` takes, to give these terms again."""
        return self.encoding.formula

    @property
    def is_ranked(self) -> bool:
        """Whether its terms say more than its coefficients do."""
        return bool(self.choices) or any(map(is_folded, self.encoding.columns))

    @once
    def parts(self) -> Parts:
        if self.dataset is not None:
            with suppress(DataError):  # the training rows are no longer to be had
                return Parts.of(self.dataset.rows, self.encoding, self.solution.beta)
        n_terms = len(self.encoding.terms)
        return self.kept_parts or Parts(np.zeros(n_terms), np.full(n_terms, np.nan))

    def explain(self, new: Any) -> "pl.DataFrame":
        """A row for each new row: the baseline, and what each term adds to it. They sum to the prediction."""
        rows = self.encoding.new_rows(new)
        found = self.predict_batch(rows)
        warn_of_rows(len(rows.design), found.reasons, found.remarks, stacklevel=3)
        with np.errstate(all="ignore"):
            parts = self.parts.of_rows(rows.design, self.encoding, self.solution.beta, self.units)
        parts[list(found.reasons)] = np.nan
        return frames.explanation(self.encoding, parts)

    def mean_interval(self, new: Any, level: float = 0.95, errors: str = "robust") -> tuple[Floats, Floats]:
        """Confidence bounds for the prediction itself: the mean, or the quantile that the loss fits."""
        _, lower, upper = self._predict_and_warn(new, self.mean_intervals(level, errors))
        return lower, upper

    def mean_intervals(self, level: float, errors: str = "robust") -> Bounds:
        if self.encoding.absorbed:
            raise UsageError(
                "Absorbed effects have no standard errors, so nor has a mean that includes them."
            )
        found, transform = self.errors(errors), self.encoding.transform
        tail(level)

        def bounds(design: Design, fitted: Floats) -> list[Floats]:
            """They go round the prediction, which under a transform is not the inverse of `fitted`."""
            return [
                transform.forward(self.units(end, design)) for end in found.combine(design).interval(level)
            ]

        return bounds

    def table(self, errors: str = "robust", level: float = 0.95) -> "pl.DataFrame":
        """A row for each coefficient, with its standard error, confidence interval and p-value."""
        tail(level)
        return frames.coefficients(self._unranked_text(self.errors_or_reason(errors, insist=True)), level)

    def test(self, what: Any, errors: str = "robust") -> hypotheses.Test:
        """Whether a term has any effect, such as "zone" or "s(area)"; or a contrast, such as "a - 2 * b = 1".

        A contrast may also be a mapping from names to weights, or a vector or matrix of them. A list of
        terms or of contrasts is tested jointly.
        """
        return hypotheses.test(what, self.errors(errors), self.encoding, self.freedom)

    def fitted(self, design: Design) -> Floats:
        return design.fitted(self.solution.beta)

    def predict_if_ordinary(self, X: Floats) -> Floats | None:
        if self.aliased or self.units.limits or not self.converged:
            return None
        if X.size <= CACHED_CELLS:
            return self.predict_design(Dense(X)) if self.figures.are_near(extremes(Dense(X))) else None
        values, step = np.empty(len(X)), 1 + CACHED_CELLS // X.shape[1]

        def fill(start: int) -> Floats:
            design = Dense(X[start : start + step])
            with np.errstate(over="ignore", invalid="ignore"):
                values[start : start + step] = self.predict_design(design)
            return extremes(design)

        starts = range(0, len(X), step)
        shares = [
            starts[k::CORES] for k in range(min(CORES, len(starts)))
        ]  # handing out each would cost more
        ends = reduce(widest, imap(lambda share: reduce(widest, map(fill, share)), shares))
        return values if self.figures.are_near(ends) else None

    def predict_interval(
        self, new: Any, level: float = 0.95, errors: str = "robust"
    ) -> tuple[Floats, Floats]:
        """Lower and upper bounds that hold the share `level` of new targets.

        The default assumes no distribution for the noise. `errors="classical"` assumes a Gaussian, for MSE.
        """
        _, lower, upper = self._predict_and_warn(new, self.intervals(level, errors))
        return lower, upper

    def intervals(self, level: float, errors: str = "robust") -> Bounds:
        outside, is_classical = tail(level), one_of("errors", errors, SAVED_KINDS) == "classical"
        if is_classical and (self.loss.exact_form != "squared" or self.penalty):
            raise UsageError(
                "Classical prediction intervals are for MSE with no penalty. Leave `errors` out."
            )
        noise = or_raise(self.figures.gaussian_noise if is_classical else self.figures.noise)

        def bounds(design: Design, fitted: Floats) -> list[Floats]:
            if not is_classical:
                return noise.bounds(fitted, design, outside)
            deviation = self.goodness.rmse * (noise.n / noise.df) ** 0.5
            margin = t_quantile(noise.df, outside) * deviation * noise.widening(design)
            return [fitted + margin, fitted - margin]

        return bounds

    def unknowable(self, design: Design) -> dict[int, str]:
        if (estimability := self.figures.estimability) is None:
            return {}
        aliased = listing([quote(name) for name in self.aliased], limit=3)
        causes = [f"tell the effect of {aliased} from that of other columns"] * bool(self.aliased)
        causes += ["compare absorbed levels that no rows link"] * bool(self.encoding.absorbed)
        reason = f"the training data cannot {', or '.join(causes)}, and this row would need it"
        return dict.fromkeys(np.flatnonzero(estimability.unknown(design)).tolist(), reason)

    def remarks(self, design: Design) -> dict[int, str]:
        ends = extremes(design)
        extent = None if self.figures.are_near(ends) else self.figures.extent
        return extent.remarks(design, ends, self.encoding) if extent else {}

    def errors(self, kind: str = "robust") -> Errors:
        """Standard errors, p-values and confidence intervals: "robust" to uneven noise, or "classical"."""
        return self.figures.errors_of(inference.check_kind(kind))

    def errors_or_reason(self, kind: str = "robust", insist: bool = False) -> Errors | str:
        """Unless one insists, without those that would take far longer than the fit did."""
        return ("" if insist else self._slow_errors(kind)) or or_reason(lambda: self.errors(kind))

    def _slow_errors(self, kind: str) -> str:
        work = self.encoding.crossed_work * (1 if self.loss.exact_form == "squared" else 4)
        return SLOW if work > MOST_WORK and not self.figures.knows_errors(kind) else ""

    @property
    def stderr(self) -> Floats:
        """The robust standard error of each of `coef`."""
        return self.errors().stderr[1:]

    @property
    def intercept_stderr(self) -> float:
        return float(self.errors().stderr[0])

    @property
    def goodness(self) -> Goodness:
        return or_raise(self.figures.goodness)

    @property
    def r2(self) -> float:
        return self.goodness.r2

    def influence(self, sample: int | None = None) -> inference.Influence:
        """Residuals, leverage and Cook's distance of every training row, or of about `sample` of them."""
        return inference.influence(self.checked_training(), self.solution, sample)

    def collinearity(self) -> inference.Collinearity:
        return inference.collinearity(self.training, self.encoding.names)

    @property
    def problem(self) -> Problem | None:
        return self.figures.problem if isinstance(self.figures, LiveFigures) else None

    @property
    def training(self) -> Problem:
        return or_raise(self.problem or NO_ROWS)

    def checked_training(self) -> Problem:
        """For a new pass over its rows, which must be as they were."""
        if isinstance(self.figures, LiveFigures):
            self.figures.check_rows()
        return self.training

    @property
    def _spared_errors(self) -> str:
        """Why summaries and files go without standard errors that could be worked out, if they do."""
        return UNTESTED if self.choices and len(self.encoding.names) > MOST_CHOSEN else ""

    def text(self, errors: str = "robust", ranked: bool = True) -> FitText:
        inference.check_kind(errors)
        found = self._spared_errors or self.errors_or_reason(errors)
        text, beta = self._unranked_text(found), self.solution.beta
        if not (ranked and self.is_ranked and np.isfinite(beta).all()):
            return text
        terms = ranked_terms(self.encoding, beta, self.parts, found, self.freedom, bool(self.penalty))
        return replace(text, terms=terms)

    def _unranked_text(self, errors: Errors | str) -> FitText:
        return FitText(
            loss=loss_label(self.loss),
            encoding=self.encoding,
            beta=self.beta,
            has_intercept=self.has_intercept,
            aliased=self.aliased,
            n_rows=self.n_rows,
            n_dropped=self.n_dropped,
            objective=self.objective,
            status=self.status,
            message=self.message,
            goodness=self.goodness if np.isfinite(self.solution.beta).all() else None,
            least_squares=self.loss.exact_form == "squared",
            errors=errors,
            penalty=penalty_words(self.penalty, self.path) if self.penalty else None,
            n_observations=self.n_observations,
            choices=self.choices,
            giveaways=self.giveaways,
        )

    def summary(self, errors: str = "robust", level: float = 0.95) -> str:
        tail(level)
        return self.text(errors).summary(level)

    def __repr__(self) -> str:
        line = equation(self.encoding, self.beta, self.has_intercept)
        return fit_repr(line, self.loss, self.n_rows, self.status)

    def _repr_html_(self) -> str:
        return self.text().html()

    def without_rows(self) -> "Fit":
        return replace(
            self,
            dataset=None,
            figures=self.figures.kept(self._spared_errors or self._slow_errors("robust")),
            kept_parts=self.parts,
        )

    def to_plain(self) -> dict[str, Any]:
        """The solution's entries stand among the fit's own, with `beta` as `intercept` and `coef`."""
        if not np.isfinite(self.solution.beta).all():
            raise DataError("Cannot save a fit that diverged: its coefficients are not finite.")
        plain: dict[str, Any] = codec.to_plain(self.without_rows())
        plain |= plain.pop("solution")
        plain["intercept"], *plain["coef"] = plain.pop("beta")
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Fit":
        solution = plain | {"beta": [plain["intercept"], *plain["coef"]]}
        return codec.from_plain(cls, plain | {"solution": solution})

    def check_loaded(self) -> None:
        width = self.encoding.n_columns
        codec.check_array(width, coef=self.solution.beta[1:])
        if not (
            np.isfinite(self.solution.beta[0])
            and 0 <= self.rank <= min(width + 1, self.n_rows)
            and self.n_rows
        ):
            raise ValueError("'intercept', 'rank' or 'n_rows' is out of range")
        if self.path and (self.path.columns >= width).any():
            raise ValueError("'path' names the wrong columns")
        if self.penalty and self.penalty.strength is None:
            raise KeyError("strength")
        if len(self.freedom) not in (0, len(self.encoding.terms)) or not np.isfinite(self.freedom).all():
            raise ValueError("'freedom' must hold one number for each term")
        if self.kept_parts:
            self.kept_parts.check(self.encoding)
        self.units.check(self.encoding)
        self.figures.kept().check(self.encoding)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model and not the rows, which may be large or private."""
        return vars(self.without_rows())

    def __copy__(self) -> "Fit":
        return self  # it never changes

    def __deepcopy__(self, memo: object) -> "Fit":
        return self
