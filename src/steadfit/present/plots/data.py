"""Fitted lines over the data. With several features, the effect of one while the others are held still."""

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
from steadfit.present.plots.canvas import pyplot_figure
from steadfit.present.plots.chart import DASHES, Chart, Place, check_result, stroke, wrapped
from steadfit.present.plots.points import MAX_POINTS, OFF_SCALE
from steadfit.present.plots.scene import BANDS, LONG_TITLE, Scene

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
    chosen = scene.feature(feature)
    return scene.chart(ax, chosen, labelled).finish(scene.title(chosen), chosen.label, scene.target)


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
    shown = scene.features[:PANELS] if features is None else list(map(scene.feature, features))
    if not 0 < len(shown) <= MAX_PANELS:
        raise UsageError(f"Choose from 1 to {MAX_PANELS} features, not {len(shown)}.")
    columns = min(columns or (2 if len(shown) == 4 else 3), len(shown))
    rows, figure = ceil(len(shown) / columns), figure or pyplot_figure()
    figure.set_size_inches(max(3.1 * columns, 6.4), 2.6 * rows + 1.0)
    panels = [(scene.showing(feature), feature) for feature in shown]
    scale = limits(np.hstack([y for panel, feature in panels for _, y in panel.points(feature)]), tight=True)
    keyed: Chart | None = None
    caption, axes = [scene.adjustment, *scene.notes], []
    if features is None and len(shown) < len(scene.features):
        caption.insert(1, f"The {len(shown)} strongest of {len(scene.features):,} features.")
    for k, (panel, feature) in enumerate(panels):
        chart, leftmost = Chart(figure.add_subplot(rows, columns, k + 1)), k % columns == 0
        panel.draw(chart, feature, labelled, scale)
        caption += [note for note in chart.notes if note in (OFF_SCALE, BANDS)]  # said once for all panels
        chart.notes = [note for note in chart.notes if note not in caption]
        legend: Place = "inside" if feature.by else "nowhere"
        axes.append(chart.finish("", feature.label, scene.target if leftmost else "", legend))
        chart.ax.tick_params(labelleft=leftmost)
        keyed = keyed if feature.by else chart
    heading = figure.suptitle("", x=0.01, ha="left", size=8.5, color=MUTED)
    chart.inscribe(heading, "\n".join(wrapped(caption, int(16 * figure.get_figwidth()))))
    if keyed:
        keyed.legend(figure, loc="outside lower center", ncols=5, frameon=False)
    return axes


def quantile_band(model: Quantiles, feature: str | int | None = None, ax: Axes | None = None) -> Axes:
    """The bands between pairs of fitted quantiles, from the outside in."""
    check_result(model, Quantiles)
    taus, pairs = model.taus, len(model.taus) // 2
    scene = Scene.of([model.fits[pairs]])
    chosen = scene.feature(feature)
    chart = scene.chart(ax, chosen, {})
    _, x, at = scene.lines(chart.ax, chosen)[0]
    heights, few = model.predict_design(scene.profile.design(at)).T, pairs < len(DASHES)
    for k in range(pairs):
        low, high, alpha = heights[k], heights[-1 - k], 0.45 / (pairs + 1.5)
        band = chart.ax.fill_between(x, low, high, color=BLUE, alpha=alpha, linewidth=0, zorder=1)
        edge, _ = chart.ax.plot(x, low, x, high, color=BLUE, lw=1, linestyle=DASHES[k + 1 if few else 0])
        if few or k == 0:
            chart.name(edge if few else band, f"{taus[k]:g} and {taus[-1 - k]:g}")
    if len(taus) % 2:
        chart.plot(x, heights[pairs], label=f"{taus[pairs]:g}", **stroke(0))
    title = f"Quantiles of {scene.target}" if len(scene.target) < LONG_TITLE else "Quantiles"
    return chart.finish(title, chosen.label, scene.target)


def _labelled(fits: Fits) -> dict[str, Fit]:
    several = list(fits.values()) if isinstance(fits, Mapping) else fits
    given = several if isinstance(several, Sequence) else [several]
    if not given or not all(isinstance(fit, Fit) for fit in given):
        raise UsageError("Pass a result of sf.fit, a list of them, or a dict from labels to them.")
    if any(fit.names != given[0].names for fit in given):
        raise DataError("Fits drawn together must have the same features.")
    if isinstance(fits, Mapping):
        return {str(label): fit for label, fit in fits.items()}
    names = [fit.loss.name if fit.converged else f"{fit.loss.name}, {fit.status}" for fit in given]
    labels = [name if names.count(name) == 1 else f"{name} #{k}" for k, name in enumerate(names, 1)]
    return dict(zip(labels, given, strict=True))
