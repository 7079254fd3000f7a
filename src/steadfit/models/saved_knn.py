"""What the file of a k-NN model holds."""

from dataclasses import dataclass, field

from steadfit.core.arrays import Floats
from steadfit.core.settings import one_of, whole_number
from steadfit.data.dataset import Encoding
from steadfit.inference.prediction.noise import Noise
from steadfit.inference.prediction.units import Units
from steadfit.models.codec import check_array
from steadfit.neighbors import Compact, Metric
from steadfit.neighbors.leave_one_out import HeldOut

WEIGHTINGS = ("uniform", "distance")


@dataclass(frozen=True, eq=False)
class SavedKNN:
    """The training rows, as `Compact` has them, and their leave-one-out residuals."""

    k: int
    weighting: str
    scale: bool
    encoding: Encoding
    X: Floats
    y: Floats
    weights: Floats | None
    metric: Metric
    errors: HeldOut
    noise: Noise | None = None
    units: Units = field(default_factory=Units)

    def check_loaded(self) -> None:
        whole_number("k", self.k)
        one_of("weighting", self.weighting, WEIGHTINGS)
        n_levels, stretch, errors = self.metric.n_levels, self.metric.stretch, self.errors
        written_out = [0] * len(self.encoding.names)  # as in version 1
        if n_levels.tolist() not in (Compact.of(self.encoding).n_levels.tolist(), written_out):
            raise ValueError("'n_levels' does not match the columns")
        check_array(len(self.y), len(n_levels), X=self.X)
        check_array(len(self.y), y=self.y, weights=self.weights)
        check_array(len(n_levels), stretch=stretch)
        check_array(len(errors.residuals), residuals=errors.residuals, weights=errors.weights)
        codes = self.X[:, n_levels > 0]
        are_levels = ((codes >= 0) & (codes < n_levels[n_levels > 0])).all()
        positive = all(w is None or (w > 0).all() for w in (self.weights, errors.weights))
        if not (are_levels and positive and stretch.min() >= 0 and self.metric.grain >= 0):
            raise ValueError("a level, a weight or the metric is out of range")
        self.metric.check(self.X)
        self.units.check(self.encoding)
        if self.noise:
            self.noise.check(len(n_levels))
