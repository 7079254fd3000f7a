"""One effect or interaction, close up: its band, and where the data lies."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steadfit.core.arrays import Floats
from steadfit.core.wording import joined, shortened
from steadfit.models.linear import Fit
from steadfit.present.limits import limits
from steadfit.present.palette import DOTS, MUTED
from steadfit.present.plots.chart import Chart, check_result, tick_text
from steadfit.present.plots.features import Feature
from steadfit.present.plots.scene import Scene
from steadfit.rows.base import uniform

BINS, BARS_HEIGHT = 60, 0.12  # of the histogram along the bottom, as a share of the axes
MAP_CELLS, MAP_DOTS = 50, 3_000
TAIL = 0.01  # of the rows, at each end
NEAR = 3  # a map is coloured up to so many cells from a row


def effect(fit: Fit, feature: str | int | None = None, ax: Axes | None = None) -> Axes:
    """The effect of `feature` (by default the strongest), or an interaction such as "hour:weekend"."""
    check_result(fit, Fit)
    scene = Scene.of([fit])
    return draw_effect(scene, scene.feature(feature), ax)


def draw_effect(scene: Scene, feature: Feature, ax: Axes | None) -> Axes:
    scene = scene.showing(feature)
    chart = Chart(ax, "Other features are held at typical values." if scene.adjustment else "")
    if feature.followers:
        chart.notes.append(
            f"Moving with it: {joined([shortened(a.name) for a in feature.followers], most=4)}."
        )
    x = feature.position(scene.rows)
    chart.ax.set_xlim(_bulk(x))
    feature.axis.mark(chart, feature.levels)
    if feature.is_surface(scene.profile):
        return _map(chart, scene, feature, x)
    scene.trace(chart, feature, scene.fit, "", has_band=True)
    _frame_the_lines(chart.ax)

    left, right = chart.ax.get_xlim()
    edges = np.linspace(left, right, BINS + 1)
    if feature.axis.is_category:  # with gaps, which the rows' jitter does not reach
        edges = (np.arange(len(feature.levels))[:, None] + np.array([-0.38, 0.38])).ravel()
    counts = np.histogram(x[~np.isnan(x)], edges)[0]
    heights = np.where(counts, np.maximum(BARS_HEIGHT * counts / max(counts.max(), 1), 0.005), 0)
    along_the_bottom = chart.ax.get_xaxis_transform()
    chart.ax.stairs(
        heights, edges, fill=True, transform=along_the_bottom, color=DOTS, alpha=0.45, linewidth=0
    )
    chart.notes.append("Bars show where the rows lie.")
    return chart.finish(scene.title(feature), feature.label, scene.height)


def _bulk(x: Floats) -> tuple[float, float]:
    """Without the far ends, where a curve rests on a few rows and would set the scale."""
    x = x[~np.isnan(x)]
    ends = np.quantile(x, [TAIL, 1 - TAIL], method="nearest") if len(x) else x
    return limits(ends if len(np.unique(ends)) == 2 else x)


def _frame_the_lines(ax: Axes) -> None:
    """With room for the bars below. A band that flares where rows are few does not set the scale."""
    heights = np.concatenate([np.asarray(line.get_ydata(), np.float64) for line in ax.lines])
    edges = [path.vertices for band in ax.collections for path in band.get_paths()]
    bands = np.concatenate([heights, *(np.asarray(vertices)[:, 1] for vertices in edges)])
    heights, bands = heights[np.isfinite(heights)], bands[np.isfinite(bands)]
    low, high = limits(np.append(heights, np.quantile(bands, [0.1, 0.9]) if len(bands) else []), margin=0)
    reach = (high - low) / 2
    low, high = limits(np.append(heights, bands.clip(low - reach, high + reach)))
    ax.set_yticks(_round_numbers(low, high))
    ax.set_ylim(low - 1.2 * BARS_HEIGHT * (high - low), high)


def _round_numbers(low: float, high: float) -> list[float]:
    return [
        tick for tick in MaxNLocator(7, steps=[1, 2, 2.5, 5]).tick_values(low, high) if low <= tick <= high
    ]


def _map(chart: Chart, scene: Scene, feature: Feature, x: Floats) -> Axes:
    """Colour stands for the prediction, and hatching for a band that holds the average prediction."""
    from scipy.ndimage import binary_dilation

    assert feature.by is not None
    ax, fit, y = chart.ax, scene.fit, feature.by.of_rows(scene.rows)
    ax.set_ylim(_bulk(y))
    feature.by.mark(chart, feature.levels, vertical=True)
    across, up = (np.linspace(*ends, MAP_CELLS) for ends in (ax.get_xlim(), ax.get_ylim()))
    is_known = ~np.isnan(x + y)
    rows_at = np.histogram2d(y[is_known], x[is_known], MAP_CELLS, [ax.get_ylim(), ax.get_xlim()])[0]
    is_near = binary_dilation(rows_at > 0, iterations=NEAR)
    at = feature.at(*(grid[is_near] for grid in np.meshgrid(across, up)))
    fitted = np.full(is_near.shape, np.nan)
    fitted[is_near] = scene.profile.fitted(at)

    heights = np.ma.masked_invalid(fit.encoding.transform.inverse(fitted))
    ends = limits(np.nanquantile(heights.filled(np.nan)[rows_at > 0], [0.01, 0.99]), margin=0)
    shades = ax.contourf(across, up, heights, np.linspace(*ends, 15), cmap="YlGnBu", extend="both")
    key = ax.figure.colorbar(shades, ax=ax, format=tick_text, ticks=_round_numbers(*ends))
    key.ax.tick_params(labelsize=8.5)
    chart.inscribe(key.ax.yaxis.label, textwrap.fill(scene.height, 32))
    dotted = uniform(scene.rows.ids, 2) * len(x) < MAP_DOTS
    ax.plot(x[dotted], y[dotted], "o", color="#222", ms=1.3, mew=0, alpha=0.5, rasterized=True)
    chart.notes.append("Dots are rows.")
    if np.isfinite(margins := scene.profile.margins(at)).any():
        average = scene.profile.fitted(feature.of_rows(scene.rows)).mean()
        sureness = np.full(is_near.shape, np.nan)
        sureness[is_near] = np.abs(fitted[is_near] - average) - margins
        unsure = ax.contourf(
            across, up, np.ma.masked_invalid(sureness), [-1e300, 0], hatches=["///"], colors="none"
        )
        unsure.set(edgecolor=MUTED, linewidth=0, hatch_linewidth=0.4)
        chart.notes.append("Where it is hatched, the 95% band holds the average.")
    return chart.finish(scene.title(feature), feature.label, shortened(feature.by.name))
