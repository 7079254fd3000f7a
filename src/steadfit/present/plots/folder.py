"""Every picture of a result, written to a folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from steadfit.analysis.leaderboard import Comparison
from steadfit.analysis.suspects import Outliers
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import StrPath, check_folder, make_folder
from steadfit.core.progress import track
from steadfit.models.linear import Fit
from steadfit.models.quantiles import Quantiles
from steadfit.present.plots import curves, data, diagnostics, marked, models, search
from steadfit.present.plots.canvas import new_axes, new_figure, save

Result = Fit | Quantiles | Comparison | Outliers


def write(result: Result, folder: StrPath) -> list[Path]:
    """Write each picture that applies to a fit, quantiles, a comparison or suspects. Returns the files."""
    folder, pictures = check_folder(folder), _pictures(result)
    owners = [entry.model for entry in result.entries] if isinstance(result, Comparison) else [result]
    sources = [
        path for owner in owners if owner is not None and owner.dataset for path in owner.dataset.sources
    ]
    make_folder(folder)
    written, reasons = [], []
    for name, draw in track(pictures.items(), "Drawing", len(pictures)):
        try:
            picture = draw()
        except DataError as reason:  # it does not apply, as a Q-Q plot to a perfect fit
            reasons.append(reason)
        else:
            written.append(save(picture, folder / name, sources))
    if not written:
        raise reasons[0]
    return written


def _pictures(result: Result) -> dict[str, Callable[[], Any]]:
    def on_axes(**plots: Callable[..., Any]) -> dict[str, Callable[[], Any]]:
        return {f"{name}.png": partial(_on_new_axes, plot, result) for name, plot in plots.items()}

    if isinstance(result, Quantiles):
        return on_axes(quantile_band=data.quantile_band)
    if isinstance(result, Outliers):
        return on_axes(suspects=marked.suspects)
    if isinstance(result, Comparison):
        pictures = on_axes(comparison=models.comparison, loss_by_k=models.loss_by_k)
        return pictures | on_axes(learning_curve=curves.learning_curve, contours=search.contours)
    if not isinstance(result, Fit):
        raise UsageError(
            f"Cannot draw a {type(result).__name__}: pass a fit, quantiles, a comparison or suspects."
        )
    pictures = on_axes(fit=data.lines)
    if len(result.encoding.inputs) > 1:
        pictures["effects.png"] = lambda: data.effects(result, figure=new_figure())[0]
    if result.converged:
        pictures |= on_axes(
            residuals=diagnostics.residuals, qq=diagnostics.qq, influence=diagnostics.influence
        )
    if result.history is not None:
        pictures |= on_axes(contours=search.contours)
    if result.history is not None and len(result.history) > 1:
        pictures |= on_axes(learning_curve=curves.learning_curve)
        pictures["descent.gif"] = lambda: search.animate(result, figure=new_figure())
    return pictures


def _on_new_axes(plot: Callable[..., Any], result: Result) -> Any:
    return plot(result, ax=new_axes())
