"""`sf.knn` and its result."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.core.arrays import EPS, Floats, Ints, typical_size
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.core.settings import one_of, whole_number
from steadfit.core.wording import counted, printable, quote
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.inference.prediction.left_out import with_errors
from steadfit.inference.prediction.noise import Noise, never_negative, noise_of
from steadfit.inference.prediction.sample import Sample, Source
from steadfit.inference.prediction.units import Units, smearing
from steadfit.inference.uncertainty import tail
from steadfit.losses import Loss, as_loss
from steadfit.models.base import Bounds, Model
from steadfit.models.codec import from_plain, to_plain
from steadfit.models.extent import Extent, extremes
from steadfit.models.saved_knn import WEIGHTINGS, SavedKNN
from steadfit.neighbors import Compact, Search
from steadfit.neighbors.leave_one_out import HeldOut, Scored, Tuning
from steadfit.rows import ArrayRows, Block, Dense, Design, Rows
from steadfit.solvers import Problem
from steadfit.terms import Category, Product

MAX_RESIDUALS = 100_000_000  # rows scored x values of k
MAX_SAVED = 50_000_000  # cells of training data in a saved model


@dataclass(frozen=True, eq=False)
class KNN(Model):
    """A k-nearest-neighbours regression: the mean target of the k training rows nearest to a new one."""

    kind = "knn"

    k: int
    weighting: str
    scale: bool
    encoding: Encoding = field(repr=False)
    search: Search = field(repr=False)
    tuning: Tuning | None = field(default=None, repr=False)  # None when k was given
    known_errors: HeldOut | None = field(default=None, repr=False)
    dataset: Dataset | None = field(default=None, repr=False)
    known_noise: Noise | None = field(default=None, repr=False)  # from a file; version 1 has none
    known_units: Units | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.k > self.search.count:
            raise DataError(f"k is {self.k:,}, but the data has only {counted(self.search.count, 'row')}.")

    @property
    def n_rows(self) -> int:
        return self.search.n_rows

    @once
    def errors(self) -> HeldOut:
        """Leave-one-out residuals at this k."""
        if self.known_errors is not None:
            return self.known_errors
        if self.n_rows == 1:
            return HeldOut(np.zeros(0), None)
        scored = Scored.of(self.search)
        training, errors = scored.residuals(self.search, np.array([self.k]), self.weighting == "distance")
        return HeldOut(errors[:, 0], scored.rows.w, scored.rows, training[:, 0])

    @once
    def noise(self) -> Noise | None:
        """How those differ from row to row."""
        if (sample := self._sample()) is None:
            return self.known_noise
        rounding = 8 * EPS * typical_size(sample.y)
        noise = noise_of(*with_errors(sample, self.errors.residuals, rounding), rounding)
        has_negative = self.search.rows.reduce(lambda block: float(block.y.min()), min) < 0
        return replace(noise, never_negative=never_negative(self.encoding, has_negative))

    @once
    def units(self) -> Units:
        """The neighbours' mean logarithm is smeared as a linear fit's is."""
        transform = self.encoding.transform
        if transform and (sample := self._sample()):
            sample = sample._replace(errors=self.errors.residuals, values=sample.values[:0], sources=())
            return smearing(transform, sample)
        return self.known_units or Units(transform)

    def _sample(self) -> Sample | None:
        """With the rows' own residuals. None for a loaded model, and for a single row."""
        rows, training = self.errors.rows, self.errors.training
        if rows is None or training is None or rows.n < 2:
            return None
        sources = [Source(j, j + 1, bool(n)) for j, n in enumerate(self.search.metric.n_levels)]
        # Rows that share a fitted value must not be parted by the rounding of y - (y - fitted).
        grain = 1e-12 * typical_size(rows.y) + 1e-8 * typical_size(training) or 1.0
        fitted = grain * np.round((rows.y - training) / grain)
        return Sample(training, rows.weigh(np.ones(rows.n)), fitted, rows.y, rows.X.T.copy(), sources)

    @once
    def extent(self) -> Extent:
        compact, coded = Compact(self.search.metric.n_levels), self.encoding.is_coded(self.n_rows)
        rows = self.search.rows.map(lambda block: block._replace(design=compact.design(block.X, coded)))
        return Extent.of(Problem(rows), self.encoding)

    def remarks(self, design: Design) -> dict[int, str]:
        return self.extent.remarks(design, extremes(design), self.encoding)

    def predict_if_ordinary(self, X: Floats) -> Floats | None:
        is_near = Extent.at_least(self.search.columns, self.encoding).holds(extremes(Dense(X)))
        return self.predict_design(Dense(X)) if is_near else None

    def fitted(self, design: Design) -> Floats:
        return self.averages(design, np.array([self.k]))[:, 0] if len(design) else np.zeros(0)

    def averages(self, design: Design, ks: Ints) -> Floats:
        """What the model would predict with each of `ks`, in columns."""
        return self.search.averages(self._queries(design), ks, self.weighting == "distance")

    def _queries(self, design: Design) -> Floats:
        return Compact(self.search.metric.n_levels).coordinates(self.encoding, design)

    def training_residuals(self, size: int) -> tuple[Floats, Floats | None]:
        """Of a sample of rows, each its own nearest neighbour; and their weights."""
        rows = self.search.rows.sample(size)
        predictions = self.search.averages(rows.X, np.array([self.k]), self.weighting == "distance")
        return rows.y - predictions[:, 0], rows.w

    def predict_interval(self, new: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Bounds that hold a share `level` of new targets. They follow the noise, as a linear fit's do."""
        _, lower, upper = self._predict_and_warn(new, self.intervals(level))
        return lower, upper

    def intervals(self, level: float) -> Bounds:
        outside = tail(level)
        ends, noise = self.errors.bounds(outside), self.noise

        def bounds(design: Design, fitted: Floats) -> list[Floats]:
            if noise and noise.pattern:
                return noise.bounds(fitted, Dense(self._queries(design)), outside)
            even = [fitted + end for end in ends]
            return noise.possible(*even) if noise else even

        return bounds

    def summary(self) -> str:
        noun = "standardised column" if self.scale else "unscaled column"
        lines = [
            f"k-NN regression of {self.encoding.response}: k = {self.k:,}, {self.weighting} weights",
            f"{counted(self.n_rows, 'row')}, {counted(len(self.search.metric.stretch), noun)}",
        ]
        if (tuning := self.tuning) is not None:
            rows = "all rows" if tuning.n_rows == self.n_rows else f"a sample of {tuning.n_rows:,} rows"
            lines += [
                f"k was chosen from {tuning.ks[0]:,} to {tuning.ks[-1]:,} by {tuning.method} loss on {rows}.",
                f"Mean {tuning.loss.name} loss: {tuning.held_out[tuning.best]:.6g} held out, "
                f"{tuning.training[tuning.best]:.6g} in training",
            ]
            if self.k == tuning.ks[-1] and len(tuning.ks) < self.n_rows - 1:
                lines.append("The best k is the largest tried: a larger max_k may do better.")
        return "\n".join(map(printable, lines))

    def to_plain(self) -> dict[str, Any]:
        if (cells := self.n_rows * (len(self.search.metric.stretch) + 1)) > MAX_SAVED:
            raise DataError(
                f"A saved k-NN model holds its training data, {cells:,} values; the limit is {MAX_SAVED:,}."
            )
        rows, settings = self.search.rows.collect(), (self.k, self.weighting, self.scale, self.encoding)
        learnt = self.search.metric, self.errors, self.noise, self.units
        return dict(to_plain(SavedKNN(*settings, rows.X, rows.y, rows.w, *learnt)))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "KNN":
        saved = from_plain(SavedKNN, plain)
        search = Search(ArrayRows(saved.X, saved.y, saved.weights), saved.metric)
        settings = saved.k, saved.weighting, saved.scale, saved.encoding
        return cls(
            *settings, search, known_errors=saved.errors, known_noise=saved.noise, known_units=saved.units
        )


def knn(
    data: Any,
    target: Any = None,
    k: int | None = None,
    max_k: int = 200,
    scale: bool = True,
    *,
    features: Any = None,
    weights: Any = None,
    weighting: str = "uniform",
    loss: str | Loss = "mse",
    tuning_rows: int | None = None,
    **reading: Any,
) -> KNN:
    """Fit k-NN to arrays `(X, y)`, or to a file or frame and the name of its target column.

    Without `k`, every k up to `max_k` is scored by its leave-one-out `loss`, on all rows of up to 50,000
    or on a sample of `tuning_rows`. `scale` standardises the columns. `weighting="distance"` weighs
    neighbours by 1 / distance. Rows tied at the k-th distance share what is left of k equally.
    With `groups=` or `time=`, whole groups or later stretches of time are left out in place of single rows.
    """
    if isinstance(weights, str) and weights in WEIGHTINGS and not isinstance(target, str):
        raise UsageError(f"weights gives each row a weight. For the neighbours, use weighting={weights!r}.")
    loss, max_k = as_loss(loss), whole_number("max_k", max_k)
    weighting = one_of("weighting", weighting, WEIGHTINGS)
    first_k = 1 if k is None else whole_number("k", k)
    size = None if tuning_rows is None else whole_number("tuning_rows", tuning_rows)
    dataset = as_dataset(data, target, features=features, weights=weights, caller=knn, **reading)
    model = _build(dataset, first_k, weighting, bool(scale))
    if k is not None or model.n_rows == 1:
        return model

    step = model.search.k_step
    scored = Scored.of(model.search, size)
    ks = step * np.arange(1, min(max_k, model.search.count // step - 1) + 1)
    if scored.rows.n * len(ks) > MAX_RESIDUALS:
        raise UsageError(
            f"Trying {len(ks):,} values of k on {scored.rows.n:,} rows is over the limit of "
            f"{MAX_RESIDUALS:,} residuals. Lower max_k or tuning_rows."
        )
    training, residuals = scored.residuals(model.search, ks, weighting == "distance")
    tuning = Tuning.of(ks, training, residuals, scored, loss)
    best = tuning.best
    errors = HeldOut(residuals[:, best].copy(), scored.rows.w, scored.rows, training[:, best].copy())
    return replace(model, k=int(ks[best]), tuning=tuning, known_errors=errors)


def _build(dataset: Dataset, k: int, weighting: str, scale: bool) -> KNN:
    if dataset.rows.n_columns == 0:
        raise DataError("k-NN needs at least one feature to measure distances by.")
    for term in dataset.encoding.columns:
        if isinstance(term, Product) or (term.absorbed if isinstance(term, Category) else term.penalties):
            raise UsageError(
                f"k-NN cannot measure distances along {quote(term.name)}: it takes no curves, interactions "
                "or absorbed effects, and needs none. Give it the columns, or transforms such as log(x)."
            )
    encoding, compact = dataset.encoding, Compact.of(dataset.encoding)
    measured = partial(_measured, encoding, compact)
    if dataset.rows.in_memory:  # a copy, so that later changes to the user's arrays do not change the model
        block = measured(dataset.rows.collect())
        w = None if block.w is None else block.w.copy()
        extras = {role: values.copy() for role, values in block.extras.items()}
        rows: Rows = ArrayRows(np.array(block.X, order="C"), block.y.copy(), w, block.ids, extras)
    else:
        rows = dataset.rows.map(measured, len(compact))
    search = Search.of(rows, compact, scale)
    return KNN(k, weighting, scale, encoding, search, dataset=dataset)


def _measured(encoding: Encoding, compact: Compact, block: Block) -> Block:
    return block._replace(design=Dense(compact.coordinates(encoding, block.design)))
