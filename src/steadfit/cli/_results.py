"""What the commands that fit a model share: their loss, and what they do with the result."""

from typing import Any

import steadfit as sf
from steadfit.cli._console import remark, show_json
from steadfit.core.errors import DataError, UsageError


def numbers(name: str, text: str, separator: str = ",") -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise UsageError(f"--{name} takes numbers with {separator!r} between them, not {text!r}.") from None


def losses(name: str | None, taus: list[float], delta: float | None) -> list[Any]:
    """--tau and --delta choose their loss, and are never ignored."""
    from steadfit.losses import Huber, Quantile, as_loss, settings_of

    loss = as_loss(name or ("quantile" if taus else "mse" if delta is None else "huber"))
    if taus and "tau" not in settings_of(loss):
        raise UsageError(f"--tau is for --loss quantile, not for {loss.name}.")
    if delta is not None and "delta" not in settings_of(loss):
        raise UsageError(f"--delta is for --loss huber, not for {loss.name}.")
    return [Quantile(tau) for tau in taus] or [loss if delta is None else Huber(delta)]


def draw(result: Any, folder: str | None) -> None:
    """Write the pictures that --plots asks for."""
    if folder is not None:
        for path in sf.plots.write(result, folder):
            remark(f"Wrote {path}.")


def deliver(
    model: Any,
    save: str | None,
    plots: str | None,
    as_json: bool,
    errors: str = "robust",
    level: float = 0.95,
    advice: str = "",
) -> None:
    """Save, draw and print a fit or several quantiles. If one has not converged, fail with the `advice`."""
    from steadfit.present.fit_json import model_json

    if save is not None and model.converged:  # first, so that nothing after it can lose the model
        model.save(save)
        remark(f"Saved the model to {save}.")
    draw(model, plots)
    fits = getattr(model, "fits", [model])
    if as_json:
        show_json(model_json(fits, errors, level), model.dataset.notes)
    else:
        print(model.summary(errors, level))
    for fit in fits:
        if not fit.converged:
            unsaved = "" if save is None else " Nothing was saved."
            raise DataError(f"No converged fit: {fit.status}. {fit.message}{advice}{unsaved}")
