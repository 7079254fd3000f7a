"""What every loss provides, and what it declares so that no caller need ask for its class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np

from steadfit.core.arrays import Floats

ExactForm = Literal["squared", "quantile", "huber", "bisquare"]
GAUSSIAN_MAD = 0.6745  # the median size of Gaussian noise, in standard deviations
MATHEMATICS = ("value", "slope", "curvature", "smooth", "convex", "gain")


class Loss(ABC):
    """The cost rho(r) of a residual r = y - prediction. A fit minimises its weighted mean.

    To write your own, subclass this and give `value`. `slope` and `curvature` default to
    numerical derivatives; giving them is faster and more exact.
    """

    smooth: ClassVar[bool] = True  # the slope has no jumps
    convex: ClassVar[bool] = True
    # A formula that solvers and inference may rely on without calling the loss. Others are checked by
    # numbers. "quantile" comes with the attribute `tau`, "huber" with `delta`, "bisquare" with `scale`.
    exact_form: ClassVar[ExactForm | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass with other mathematics inherits neither the exact form nor its derivatives."""
        super().__init_subclass__(**options)
        declarer = next(parent for parent in cls.__mro__ if "exact_form" in vars(parent))
        if cls.exact_form is None or same_mathematics(cls, declarer):
            return
        cls.exact_form = None
        if cls.value is not declarer.value:  # type: ignore[attr-defined]
            for derivative in ("slope", "curvature"):
                if getattr(cls, derivative) is getattr(declarer, derivative):
                    setattr(cls, derivative, getattr(Loss, derivative))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """The loss that `settings_of` describes."""
        return cls(**settings)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def quantile_level(self) -> float | None:
        """tau, if the exact form is "quantile"."""
        return None

    @property
    def has_open_scale(self) -> bool:
        """Whether the loss is yet to take a scale from the residuals, as Huber's does without a delta."""
        return False

    def with_noise_scale(self, scale: float) -> Self:
        """This loss with its open scale fixed for noise of this robust deviation, which may be 0."""
        return self

    @abstractmethod
    def value(self, r: Floats) -> Floats:
        """rho(r), element by element."""

    def slope(self, r: Floats) -> Floats:
        """The derivative of rho; any subgradient at a corner."""
        step = _step(r)
        return (self.value(r + step) - self.value(r - step)) / (2 * step)

    def curvature(self, r: Floats) -> Floats:
        """The second derivative of rho."""
        step = 100 * _step(r)
        return (self.slope(r + step) - self.slope(r - step)) / (2 * step)


def same_mathematics(one: type, other: type) -> bool:
    return all(getattr(one, name, None) == getattr(other, name, None) for name in MATHEMATICS)


def _step(r: Floats) -> Floats:
    size = np.abs(r)
    return 1e-6 * (size + (float(np.median(size)) or float(size.max()) or 1.0))
