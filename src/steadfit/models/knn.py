"""`sf.knn` and its result."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import StrPath
from steadfit.core.parallel import serial_blas
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.inference.uncertainty import tail
from steadfit.losses import Loss, as_loss
from steadfit.neighbors import Metric, Search
from steadfit.neighbors.leave_one_out import HeldOut, Scored, Tuning
from steadfit.rows import ArrayRows, Block
from steadfit.solvers import Problem

WEIGHTINGS = ("uniform", "distance")
MAX_RESIDUALS = 100_000_000  # rows scored x values of k
MAX_SAVED = 50_000_000  # cells of training data in a saved model
HEAVY = 10  # from this mean weight on, k is tried in steps of it


@dataclass(frozen=True, eq=False)
class KNN:
    """A k-nearest-neighbours regression: the mean target of the k training rows nearest to a new one."""

    k: int
    weighting: str
    scale: bool
    encoding: Encoding
    n_rows: int
    search: Search = field(repr=False)
    count: int = field(repr=False)  # how many rows k can count
    tuning: Tuning | None = field(default=None, repr=False)  # None when k was given
    known_errors: HeldOut | None = field(default=None, repr=False)
    dataset: Dataset | None = field(default=None, repr=False)

    @property
    def names(self) -> list[str]:
        return list(self.encoding.names)

    @once
    def errors(self) -> HeldOut:
        """Leave-one-out residuals at this k."""
        if self.known_errors is not None:
            return self.known_errors
        if self.n_rows == 1:
            return HeldOut(np.zeros(0), None)
        scored = Scored.of(self.search, self.n_rows, self._k_step > 1)
        held_out = scored.residuals(self.search, np.array([self.k]), self.weighting == "distance")[1]
        return HeldOut(held_out[:, 0], scored.rows.w)

    @property
    def _k_step(self) -> int:
        return self.count // self.n_rows if self.count >= HEAVY * self.n_rows else 1

    def predict(self, new: Any) -> Floats:
        X = self.encoding.matrix(new)
        usable = ~np.isnan(X[:, 0])  # a row that cannot be encoded is NaN throughout
        predictions = np.full(len(X), np.nan)
        if usable.any():
            predictions[usable] = self.predict_encoded(X if usable.all() else X[usable])
        return predictions

    def predict_encoded(self, X: Floats) -> Floats:
        return self.search.averages(X, np.array([self.k]), self.weighting == "distance")[:, 0]

    def predict_interval(self, new: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Bounds that hold a share `level` of new targets, on average over rows like the training rows."""
        below, above = self.errors.bounds(tail(level))
        centre = self.predict(new)
        return centre + below, centre + above

    def summary(self) -> str:
        from steadfit.present.knn_text import describe

        return describe(self)

    def save(self, path: StrPath) -> None:
        """Write the model as JSON. The file holds the training rows."""
        from steadfit.models.storage import save

        save(self, path)

    def to_state(self) -> dict[str, Any]:
        if (cells := self.n_rows * (len(self.names) + 1)) > MAX_SAVED:
            raise DataError(
                f"A saved k-NN model holds its training data, {cells:,} values; the limit is {MAX_SAVED:,}."
            )
        rows, metric = self.search.rows.collect(), self.search.metric
        arrays = {"X": rows.X, "y": rows.y, "weights": rows.w, "stretch": metric.stretch}
        arrays |= {"errors": self.errors.residuals, "error_weights": self.errors.weights}
        return {
            "k": self.k,
            "weighting": self.weighting,
            "scale": self.scale,
            "encoding": self.encoding.to_state(),
            "grain": metric.grain,
            **{name: None if values is None else values.tolist() for name, values in arrays.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "KNN":
        encoding = Encoding.from_state(state["encoding"])
        n, p, scored = len(state["y"]), len(encoding.names), len(state["errors"])

        def numbers(name: str, *shape: int) -> Floats:
            values = np.array(state[name], np.float64)
            if values.shape != shape or not np.isfinite(values).all():
                raise ValueError(f"{name} must be finite numbers of shape {shape}")
            return values

        def weights(name: str, length: int) -> Floats | None:
            values = None if state[name] is None else numbers(name, length)
            if values is not None and (values <= 0).any():
                raise ValueError(f"{name} must be positive")
            return values

        rows = ArrayRows(numbers("X", n, p), numbers("y", n), weights("weights", n))
        metric = Metric(np.abs(numbers("stretch", p)), abs(float(numbers("grain"))))
        k = whole_number("k", state["k"])
        model = _build(
            Dataset(rows, encoding), k, _weighting(state["weighting"]), bool(state["scale"]), metric
        )
        return replace(
            model, known_errors=HeldOut(numbers("errors", scored), weights("error_weights", scored))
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
    """
    if isinstance(weights, str) and weights in WEIGHTINGS and not isinstance(target, str):
        raise UsageError(f"weights gives each row a weight. For the neighbours, use weighting={weights!r}.")
    loss, weighting, max_k = as_loss(loss), _weighting(weighting), whole_number("max_k", max_k)
    first_k = 1 if k is None else whole_number("k", k)
    size = None if tuning_rows is None else whole_number("tuning_rows", tuning_rows)
    dataset = as_dataset(data, target, features=features, weights=weights, **reading)
    model = _build(dataset, first_k, weighting, bool(scale))
    if k is not None or model.n_rows == 1:
        return model

    step = model._k_step
    scored = Scored.of(model.search, model.n_rows, step > 1, size)
    ks = step * np.arange(1, min(max_k, model.count // step - 1) + 1)
    if scored.rows.n * len(ks) > MAX_RESIDUALS:
        raise UsageError(
            f"Trying {len(ks):,} values of k on {scored.rows.n:,} rows is over the limit of "
            f"{MAX_RESIDUALS:,} residuals. Lower max_k or tuning_rows."
        )
    training, held_out = scored.residuals(model.search, ks, weighting == "distance")
    tuning = Tuning.of(ks, training, held_out, scored.rows.w, loss)
    errors = HeldOut(held_out[:, tuning.best].copy(), scored.rows.w)
    return replace(model, k=int(ks[tuning.best]), tuning=tuning, known_errors=errors)


def _build(dataset: Dataset, k: int, weighting: str, scale: bool, metric: Metric | None = None) -> KNN:
    rows = dataset.rows
    if rows.n_columns == 0:
        raise DataError("k-NN needs at least one feature to measure distances by.")
    with serial_blas():  # woken BLAS threads would spin beside the search
        moments = Problem(rows).moments
    if rows.in_memory:  # a copy, so that later changes to the user's arrays do not change the model
        block = rows.collect()
        X, y, w = block.X, block.y, block.w
        rows = ArrayRows(np.array(X, order="C"), y.copy(), None if w is None else w.copy())
    fractions, fractional_weights = rows.reduce(_find_fractions)
    repeats = not fractional_weights and moments.weight < 2**36
    count = round(moments.weight) if repeats else moments.n
    if k > count:
        raise DataError(f"k is {k:,}, but the data has only {count:,} row{'s' * (count > 1)}.")
    search = Search(rows, metric or Metric.of(moments, fractions, scale), repeats)
    return KNN(k, weighting, scale, dataset.encoding, moments.n, search, count, dataset=dataset)


def _find_fractions(block: Block) -> tuple[Mask, bool]:
    """Which columns, and whether the weights, hold anything but whole numbers."""
    found = np.asarray((block.X[:8] != np.rint(block.X[:8])).any(axis=0))
    if not found.all():
        rest = block.X[:, ~found]
        found[~found] = (rest != np.rint(rest)).any(axis=0)
    return found, block.w is not None and bool((block.w != np.rint(block.w)).any())


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) >= 1):
        raise UsageError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def _weighting(value: Any) -> str:
    if not (isinstance(value, str) and value in WEIGHTINGS):
        raise UsageError(f"weighting must be 'uniform' or 'distance', not {value!r}.")
    return value
