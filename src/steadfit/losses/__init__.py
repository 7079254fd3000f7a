"""Losses as functions of the residual r = y - prediction. A loss never sees X."""

from collections.abc import Callable

from steadfit.core.errors import UsageError
from steadfit.losses.base import Loss
from steadfit.losses.bisquare import Bisquare
from steadfit.losses.huber import Huber
from steadfit.losses.quantile import MAE, Quantile
from steadfit.losses.squared import MSE

__all__ = ["MAE", "MSE", "NAMED", "Bisquare", "Huber", "Loss", "Quantile", "as_loss"]

NAMED: dict[str, Callable[[], Loss]] = {
    "mse": MSE,
    "mae": MAE,
    "huber": Huber,
    "mm": Bisquare,
    "quantile": Quantile,
}


def as_loss(loss: str | Loss) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss.lower() in NAMED:
        return NAMED[loss.lower()]()
    raise UsageError(f"Unknown loss {loss!r}. Use one of {', '.join(NAMED)}, or an instance of sf.Loss.")
