"""Every picture of a result, written to a folder."""

import re
from collections.abc import Callable, Sequence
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
from steadfit.present.plots.chart import check_result
from steadfit.present.plots.effect import draw_effect
from steadfit.present.plots.path import loss_by_strength, path
from steadfit.present.plots.scene import Scene

Result = Fit | Quantiles | Comparison | Outliers

MOST_EFFECTS = 99
FILES = {"lines": "fit.png", "animate": "descent.gif"}  # the others are named after their plot


def write(result: Result, folder: StrPath) -> list[Path]:
    """Write each picture that applies to a fit, quantiles, a comparison or suspects. Returns the files."""
    folder, plots = check_folder(folder), _plots(result)
    sources = (
        result.sources if isinstance(result, Comparison) else result.dataset.sources if result.dataset else ()
    )
    make_folder(folder)
    written, reasons = [], []
    for plot in track(plots, "Drawing"):
        figure, name = new_figure(), FILES.get(plot.__name__, f"{plot.__name__}.png")
        try:
            has_panels = plot in (data.effects, search.animate)
            drawn = plot(result, figure=figure) if has_panels else plot(result, ax=figure.add_subplot())
        except DataError as reason:  # it does not apply, as a Q-Q plot to a perfect fit
            reasons.append(reason)
        else:
            written.append(save(drawn if plot is search.animate else figure, folder / name, sources))
    if not written:
        raise reasons[0]
    if isinstance(result, Fit) and result.is_ranked and len(result.encoding.terms) > 1:
        written += _write_effects(result, folder, sources)
    return written


def _write_effects(fit: Fit, folder: Path, sources: Sequence[str]) -> list[Path]:
    """A picture for each effect and interaction, numbered from the strongest."""
    scene, written = Scene.of([fit]), []
    listed = scene.features[: len(scene.features) - len(fit.encoding.absorbed)]
    for rank, feature in enumerate(track(listed[:MOST_EFFECTS], "Drawing"), 1):
        words = re.sub(r"\W+", "_", feature.name, flags=re.ASCII).strip("_")[:40]
        picture = draw_effect(scene, feature, new_axes())
        written.append(save(picture, folder / f"effect_{rank:02}_{words}.png", sources))
    return written


def _plots(result: Result) -> list[Callable[..., Any]]:
    if isinstance(result, Quantiles):
        return [data.quantile_band]
    if isinstance(result, Outliers):
        return [marked.suspects]
    if isinstance(result, Comparison):
        return [models.comparison, models.loss_by_k, curves.learning_curve, search.contours]
    check_result(result, Fit, Quantiles, Comparison, Outliers)
    plots: list[Callable[..., Any]] = [data.lines]
    if len(result.encoding.terms) > 1:
        plots += [data.effects]
    if result.converged:
        plots += [diagnostics.residuals, diagnostics.qq, diagnostics.influence]
    if result.path is not None:
        plots += [path, loss_by_strength]
    if result.history is not None:
        plots += [search.contours]
    if result.history is not None and len(result.history) > 1:
        plots += [curves.learning_curve, search.animate]
    return plots
