"""Fitted lines over the data. With several features, the effect of one while the others are held still."""

import textwrap
from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steadfit.analysis.suspects import Outliers
from steadfit.core.errors import DataError, UsageError
from steadfit.models.linear import Fit
from steadfit.models.quantiles import Quantiles
from steadfit.present.limits import limits
from steadfit.present.palette import BLUE, MUTED
from steadfit.present.plots.canvas import (
    LEGEND,
    axes_or_new,
    figure_or_new,
    finish,
    letter_legend,
    placeholders,
    stroke,
)
from steadfit.present.plots.features import find
from steadfit.present.plots.lettering import inscribe
from steadfit.present.plots.points import (
    MAX_POINTS,
)
from steadfit.present.plots.results import check_result
from steadfit.present.plots.scene import LONG_TITLE, Scene

Fits = Fit | Sequence[Fit] | Mapping[str, Fit]

PANELS, MAX_PANELS = 6, 60


def lines(
    fits: Fits, feature: str | int | None = None, suspects: Outliers | None = None, ax: Axes | None = None
) -> Axes:
    """The data with the line of each fit, against `feature` (by default the strongest).

    `fits` is one fit, a list, or a mapping from labels. `suspects` marks the result of `sf.outliers`.
    """
    labelled = _labelled(fits)
    scene = Scene.of(list(labelled.values()), suspects or ())
    chosen = find(scene.features, feature)
    scene, ax = scene.showing(chosen), axes_or_new(ax)
    key, notes = scene.draw(ax, chosen, labelled)
    notes = [scene.adjustment, *scene.notes, *notes]
    return finish(ax, scene.title(chosen), chosen.label, scene.target, notes, key)


def effects(
    fits: Fits,
    features: Sequence[str | int] | None = None,
    suspects: Outliers | None = None,
    figure: Figure | None = None,
    columns: int | None = None,
) -> list[Axes]:
    """`lines` for each of `features` (by default the six strongest), on one scale. It sizes the figure."""
    labelled = _labelled(fits)
    scene = Scene.of(list(labelled.values()), suspects or (), MAX_POINTS // 2)
    features = [features] if isinstance(features, str) else features
    shown = scene.features[:PANELS] if features is None else [find(scene.features, each) for each in features]
    if not 0 < len(shown) <= MAX_PANELS:
        raise UsageError(f"Choose from 1 to {MAX_PANELS} features, not {len(shown)}.")
    columns = min(columns or (2 if len(shown) == 4 else 3), len(shown))
    rows, figure = ceil(len(shown) / columns), figure_or_new(figure)
    figure.set_size_inches(max(3.1 * columns, 6.4), 2.6 * rows + 1.0)
    axes = [figure.add_subplot(rows, columns, k + 1) for k in range(len(shown))]
    panels = [(scene.showing(feature), feature) for feature in shown]
    scale = limits(np.hstack([y for panel, feature in panels for _, y in panel.points(feature)]), tight=True)
    remarks = [scene.adjustment, *scene.notes]
    if features is None and len(shown) < len(scene.features):
        remarks.insert(1, f"The {len(shown)} strongest of {len(scene.features):,} features.")
    for k, (ax, (panel, feature)) in enumerate(zip(axes, panels, strict=True)):
        key, (outside, *notes) = panel.draw(ax, feature, labelled, scale)
        finish(ax, "", feature.label, scene.target * (k % columns == 0), notes)
        ax.tick_params(labelleft=k % columns == 0)
        remarks.append(outside)

    caption = textwrap.fill(" ".join(filter(None, dict.fromkeys(remarks))), int(16 * figure.get_figwidth()))
    inscribe(figure.suptitle("", x=0.01, ha="left", size=8.5, color=MUTED), caption)
    handles, labels = placeholders(key)
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, **LEGEND)
    letter_legend(legend, key)
    return axes


def quantile_band(model: Quantiles, feature: str | int | None = None, ax: Axes | None = None) -> Axes:
    """The bands between pairs of fitted quantiles, from the outside in."""
    check_result(model, Quantiles)
    taus, middle = model.taus, len(model.taus) // 2
    scene = Scene.of([model.fits[middle]])
    chosen = find(scene.features, feature)
    scene, ax = scene.showing(chosen), axes_or_new(ax)
    key, notes = scene.draw(ax, chosen, {})
    x, design = chosen.trace(ax, model.encoding)
    heights = model.predict_design(design).T
    for k in range(middle):
        alpha = 0.45 / (middle + 1.5)
        band = ax.fill_between(x, heights[k], heights[-1 - k], color=BLUE, alpha=alpha, linewidth=0, zorder=1)
        dashes = stroke(k + 1)["linestyle"] if middle <= 3 else "-"
        edges = ax.plot(x, heights[k], x, heights[-1 - k], color=BLUE, linewidth=1, linestyle=dashes)
        if middle <= 3 or k == 0:
            key.append((edges[0] if middle <= 3 else band, f"{taus[k]:g} and {taus[-1 - k]:g}"))
    if len(taus) % 2:
        key.append((ax.plot(x, heights[middle], **stroke(0))[0], f"{taus[middle]:g}"))
    title = f"Quantiles of {scene.target}" if len(scene.target) < LONG_TITLE else "Quantiles"
    return finish(ax, title, chosen.label, scene.target, [scene.adjustment, *scene.notes, *notes], key)


def _labelled(fits: Fits) -> dict[str, Fit]:
    given = list(
        fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Sequence) else [fits]
    )
    if not given or not all(isinstance(fit, Fit) for fit in given):
        raise UsageError("Pass a result of sf.fit, a list of them, or a dict from labels to them.")
    if any(fit.names != given[0].names for fit in given):
        raise DataError("Fits drawn together must have the same features.")
    if isinstance(fits, Mapping):
        return {str(label): fit for label, fit in fits.items()}
    names = [fit.loss.name + ("" if fit.converged else f", {fit.status}") for fit in given]
    return {
        name if names.count(name) == 1 else f"{name} #{k + 1}": fit
        for k, (name, fit) in enumerate(zip(names, given, strict=True))
    }
