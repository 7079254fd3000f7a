"""Every picture of a result, written to a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from steadfit.analysis.leaderboard import Comparison
from steadfit.analysis.suspects import Outliers
from steadfit.core.errors import DataError
from steadfit.core.files import StrPath, check_folder, make_folder
from steadfit.core.progress import track
from steadfit.models.linear import Fit
from steadfit.models.quantiles import Quantiles
from steadfit.present.plots import curves, data, diagnostics, marked, models, search
from steadfit.present.plots.canvas import new_axes, new_figure, save
from steadfit.present.plots.results import check_result

Result = Fit | Quantiles | Comparison | Outliers


def write(result: Result, folder: StrPath) -> list[Path]:
    """Write each picture that applies to a fit, quantiles, a comparison or suspects. Returns the files."""
    folder, plots = check_folder(folder), _plots(result)
    owner = result.entries[-1].model if isinstance(result, Comparison) else result
    sources = owner.dataset.sources if owner is not None and owner.dataset else ()
    make_folder(folder)
    written, reasons = [], []
    for name, plot in track(plots.items(), "Drawing"):
        try:
            picture = _drawn(plot, result)
        except DataError as reason:  # it does not apply, as a Q-Q plot to a perfect fit
            reasons.append(reason)
        else:
            written.append(save(picture, folder / name, sources))
    if not written:
        raise reasons[0]
    return written


def _plots(result: Result) -> dict[str, Callable[..., Any]]:
    """By the name of the file."""
    if isinstance(result, Quantiles):
        return _by_name(data.quantile_band)
    if isinstance(result, Outliers):
        return _by_name(marked.suspects)
    if isinstance(result, Comparison):
        return _by_name(models.comparison, models.loss_by_k, curves.learning_curve, search.contours)
    check_result(result, Fit, Quantiles, Comparison, Outliers)
    plots: dict[str, Callable[..., Any]] = {"fit.png": data.lines}
    if len(result.encoding.terms) > 1:
        plots |= _by_name(data.effects)
    if result.converged:
        plots |= _by_name(diagnostics.residuals, diagnostics.qq, diagnostics.influence)
    if result.history is not None:
        plots |= _by_name(search.contours)
    if result.history is not None and len(result.history) > 1:
        plots |= _by_name(curves.learning_curve) | {"descent.gif": search.animate}
    return plots


def _drawn(plot: Callable[..., Any], result: Result) -> Any:
    if plot is data.effects:
        return plot(result, figure=new_figure())[0]
    return plot(result, figure=new_figure()) if plot is search.animate else plot(result, ax=new_axes())


def _by_name(*plots: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {f"{plot.__name__}.png": plot for plot in plots}
