"""Several quantile fits as one model, whose predictions never cross."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.files import StrPath
from steadfit.data.dataset import Dataset, Encoding
from steadfit.losses import Quantile
from steadfit.models.linear import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles:
    """Exact separate fits, in rising order of tau. `model[0.9]` is one of them."""

    fits: tuple[Fit, ...]

    @property
    def taus(self) -> tuple[float, ...]:
        return tuple(cast(Quantile, fit.loss).tau for fit in self.fits)

    @property
    def encoding(self) -> Encoding:
        return self.fits[0].encoding

    @property
    def dataset(self) -> Dataset | None:
        return self.fits[0].dataset

    @property
    def names(self) -> list[str]:
        return self.fits[0].names

    @property
    def intercept(self) -> Floats:
        return np.array([fit.intercept for fit in self.fits])

    @property
    def coef(self) -> Floats:
        """One row for each tau."""
        return np.array([fit.coef for fit in self.fits])

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits)

    def __getitem__(self, tau: float) -> Fit:
        nearest = int(np.abs(np.subtract(self.taus, tau)).argmin())
        if not abs(self.taus[nearest] - tau) < 1e-12:
            raise KeyError(f"No fit has tau {tau}. These have {', '.join(f'{t:g}' for t in self.taus)}.")
        return self.fits[nearest]

    def predict(self, new: Any) -> Floats:
        """One column for each tau, never falling from left to right."""
        return self.predict_matrix(self.encoding.matrix(new))

    def predict_matrix(self, X: Floats) -> Floats:
        """Where the fitted lines cross, their values are sorted. That never raises their summed loss."""
        predictions: Floats = X @ self.coef.T + self.intercept
        predictions.sort(axis=1)
        return predictions

    def summary(self, errors: str = "robust", level: float = 0.95) -> str:
        return "\n\n".join(fit.summary(errors, level) for fit in self.fits)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.fits))

    def save(self, path: StrPath) -> None:
        from steadfit.models.storage import save

        save(self, path)

    def to_state(self) -> dict[str, Any]:
        return {"fits": [fit.to_state() for fit in self.fits]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Quantiles":
        model = cls(tuple(map(Fit.from_state, state["fits"])))
        alike = all(isinstance(fit.loss, Quantile) and fit.names == model.names for fit in model.fits)
        if not (model.fits and alike and all(low < high for low, high in pairwise(model.taus))):
            raise ValueError("'fits' must be quantile fits of the same columns, in rising order")
        return model
