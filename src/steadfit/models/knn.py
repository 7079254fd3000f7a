"""`sf.knn` and its result."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import StrPath
from steadfit.core.settings import one_of, whole_number
from steadfit.core.wording import counted, printable
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.inference.uncertainty import tail
from steadfit.losses import Loss, as_loss
from steadfit.neighbors import Compact, Metric, Search
from steadfit.neighbors.leave_one_out import HeldOut, Scored, Tuning
from steadfit.rows import ArrayRows, Dense, Design, Rows

WEIGHTINGS = ("uniform", "distance")
MAX_RESIDUALS = 100_000_000  # rows scored x values of k
MAX_SAVED = 50_000_000  # cells of training data in a saved model


@dataclass(frozen=True, eq=False)
class KNN:
    """A k-nearest-neighbours regression: the mean target of the k training rows nearest to a new one."""

    k: int
    weighting: str
    scale: bool
    encoding: Encoding
    search: Search = field(repr=False)
    tuning: Tuning | None = field(default=None, repr=False)  # None when k was given
    known_errors: HeldOut | None = field(default=None, repr=False)
    dataset: Dataset | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.k > self.search.count:
            raise DataError(f"k is {self.k:,}, but the data has only {counted(self.search.count, 'row')}.")

    @property
    def names(self) -> list[str]:
        return list(self.encoding.names)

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
        held_out = scored.residuals(self.search, np.array([self.k]), self.weighting == "distance")[1]
        return HeldOut(held_out[:, 0], scored.rows.w)

    def predict(self, new: Any) -> Floats:
        design, reasons = self.encoding.read(new)
        predictions = self.predict_design(design) if len(design) else np.zeros(0)
        predictions[list(reasons)] = np.nan
        return predictions

    def predict_encoded(self, X: Floats) -> Floats:
        return self.predict_design(Dense(X))

    def predict_design(self, design: Design) -> Floats:
        return self.averages(design, np.array([self.k]))[:, 0]

    def averages(self, design: Design, ks: Ints) -> Floats:
        """What the model would predict with each of `ks`, in columns."""
        queries = Compact(self.search.metric.n_levels).matrix(design)
        return self.search.averages(queries, ks, self.weighting == "distance")

    def training_residuals(self, size: int) -> tuple[Floats, Floats | None]:
        """Of a sample of rows, each its own nearest neighbour; and their weights."""
        rows = self.search.rows.sample(size)
        predictions = self.search.averages(rows.X, np.array([self.k]), self.weighting == "distance")
        return rows.y - predictions[:, 0], rows.w

    def predict_interval(self, new: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Bounds that hold a share `level` of new targets, on average over rows like the training rows."""
        below, above = self.errors.bounds(tail(level))
        centre = self.predict(new)
        return centre + below, centre + above

    def summary(self) -> str:
        columns = counted(
            len(self.search.metric.stretch), "standardised column" if self.scale else "unscaled column"
        )
        lines = [
            f"k-NN regression of {self.encoding.target}: k = {self.k:,}, {self.weighting} weights",
            f"{counted(self.n_rows, 'row')}, {columns}",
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

    def save(self, path: StrPath) -> None:
        """Write the model as JSON. The file holds the training rows."""
        from steadfit.models.storage import save

        save(self, path)

    def to_state(self) -> dict[str, Any]:
        if (cells := self.n_rows * (len(self.search.metric.stretch) + 1)) > MAX_SAVED:
            raise DataError(
                f"A saved k-NN model holds its training data, {cells:,} values; the limit is {MAX_SAVED:,}."
            )
        rows, metric = self.search.rows.collect(), self.search.metric
        arrays = {
            "X": rows.X,
            "y": rows.y,
            "weights": rows.w,
            "stretch": metric.stretch,
            "n_levels": metric.n_levels,
        }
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
        n_levels = (
            Compact.of(encoding).n_levels if "n_levels" in state else np.zeros(len(encoding.names), np.int64)
        )
        n, p, scored = len(state["y"]), len(n_levels), len(state["errors"])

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
        metric = Metric(np.abs(numbers("stretch", p)), abs(float(numbers("grain"))), n_levels)
        metric.check(rows.collect().X)
        k = whole_number("k", state["k"])
        weighting = one_of("weighting", state["weighting"], WEIGHTINGS)
        model = KNN(k, weighting, bool(state["scale"]), encoding, Search(rows, metric))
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
    training, held_out = scored.residuals(model.search, ks, weighting == "distance")
    tuning = Tuning.of(ks, training, held_out, scored.rows.w, loss)
    errors = HeldOut(held_out[:, tuning.best].copy(), scored.rows.w)
    return replace(model, k=int(ks[tuning.best]), tuning=tuning, known_errors=errors)


def _build(dataset: Dataset, k: int, weighting: str, scale: bool) -> KNN:
    if dataset.rows.n_columns == 0:
        raise DataError("k-NN needs at least one feature to measure distances by.")
    compact = Compact.of(dataset.encoding)
    if dataset.rows.in_memory:  # a copy, so that later changes to the user's arrays do not change the model
        block = compact.block(dataset.rows.collect())
        w = None if block.w is None else block.w.copy()
        rows: Rows = ArrayRows(np.array(block.X, order="C"), block.y.copy(), w, block.ids)
    else:
        rows = dataset.rows.map(compact.block, len(compact))
    search = Search.of(rows, compact, scale)
    return KNN(k, weighting, scale, dataset.encoding, search, dataset=dataset)
