"""What the file of a linear fit holds, and what must be true of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.data.encoding import Encoding
from steadfit.inference import ERROR_KINDS, Noise
from steadfit.losses import NAMED, Loss, registered_name, settings_of
from steadfit.models.codec import check_array
from steadfit.models.figures import KeptFigures
from steadfit.solvers import Status


@dataclass(frozen=True, eq=False)
class SavedFit:
    intercept: float  # with `coef`, on the design's columns: powers are about their centre
    coef: Floats
    has_intercept: bool
    aliased: tuple[str, ...]
    encoding: Encoding
    loss: dict[str, Any]
    objective: float
    status: Status
    message: str
    n_rows: int
    n_dropped: int
    rank: int
    figures: KeptFigures

    def __post_init__(self) -> None:
        width, figures = len(self.encoding.names), self.figures
        self.encoding.check()
        check_array("coef", self.coef, width)
        if not np.isfinite(self.intercept):
            raise ValueError("'intercept' must be a finite number")
        if not 0 <= self.rank <= min(width + 1, self.n_rows) or self.n_rows < 1:
            raise ValueError("'rank' or 'n_rows' is out of range")
        if isinstance(figures.errors, dict):
            for kind in ERROR_KINDS:
                check_array("beta", figures.errors[kind].beta, width + 1, gaps=True)
                check_array("stderr", figures.errors[kind].stderr, width + 1, gaps=True)
        if isinstance(figures.noise, Noise):
            _check_noise(figures.noise, width, df=self.n_rows - self.rank)
        if figures.estimability:
            probes = figures.estimability.probes
            check_array("probes", probes, width + 1, probes.shape[-1])
        if figures.extent:
            figures.extent.check(width)


def _check_noise(noise: Noise, width: int, df: int) -> None:
    probabilities, quantiles = noise.probabilities, noise.quantiles
    check_array("probabilities", probabilities, len(quantiles))
    check_array("quantiles", quantiles, len(quantiles))
    inside = len(quantiles) > 1 and 0 < probabilities[0] < 0.5 < probabilities[-1] < 1
    rising = all((steps[1:] >= steps[:-1]).all() for steps in (probabilities, quantiles))
    if not (inside and rising and noise.n >= noise.df == df > 0):
        raise ValueError("'noise' does not hold quantiles in order")
    if noise.axes:
        check_array("centre", noise.axes.centre, width)
        check_array("basis", noise.axes.basis, width + 1, noise.axes.basis.shape[-1])
        check_array("levels", noise.axes.levels, width + 1)


@dataclass(frozen=True)
class LossName(Loss):
    """All that a file keeps of a user's own loss: loading runs no code, and predicting needs none."""

    label: str

    @property
    def name(self) -> str:
        return self.label

    def value(self, r: Floats) -> Floats:
        raise UsageError(f"A saved model keeps only the name of the loss {self.label}, not its code.")


def describe_loss(loss: Loss) -> dict[str, Any]:
    name = registered_name(loss)
    return {"kind": name, **settings_of(loss)} if name else {"kind": "own", "name": str(loss.name)}


def described_loss(description: dict[str, Any]) -> Loss:
    settings = dict(description)
    kind = settings.pop("kind")
    if kind == "own":
        return LossName(str(settings["name"]))
    if kind not in NAMED:
        raise ValueError(f"its loss is none of {', '.join(NAMED)}")
    return NAMED[kind].from_settings(settings)
