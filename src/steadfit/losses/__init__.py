"""Losses as functions of the residual r = y - prediction, and their names. A loss never sees X."""

from dataclasses import fields, is_dataclass
from typing import Any

from steadfit.core.errors import UsageError
from steadfit.losses.base import Loss, same_mathematics
from steadfit.losses.bisquare import Bisquare
from steadfit.losses.huber import Huber
from steadfit.losses.penalties import PENALTIES, AnyPenalty, ElasticNet, Lasso, Ridge, as_penalty
from steadfit.losses.quantile import MAE, Quantile
from steadfit.losses.squared import MSE

__all__ = [
    "MAE",
    "MSE",
    "NAMED",
    "PENALTIES",
    "AnyPenalty",
    "Bisquare",
    "ElasticNet",
    "Huber",
    "Lasso",
    "Loss",
    "Quantile",
    "Ridge",
    "as_loss",
    "as_penalty",
    "registered_name",
    "settings_of",
]

# A line here gives a loss its name in `loss=`, in `--loss` and in saved models.
NAMED: dict[str, type[Loss]] = {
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


def registered_name(loss: Loss) -> str | None:
    """The name of its class in NAMED, or of a parent with the same mathematics. None for any other loss."""
    names = {registered: name for name, registered in NAMED.items()}
    for parent in type(loss).__mro__:
        if parent in names and same_mathematics(type(loss), parent):
            return names[parent]
    return None


def settings_of(loss: Loss) -> dict[str, Any]:
    """The arguments that make a registered loss again, such as {"delta": 1.5}. An open one is None."""
    name = registered_name(loss)
    if name is None or not is_dataclass(registered := NAMED[name]):
        return {}
    return {field.name: getattr(loss, field.name) for field in fields(registered) if field.init}
