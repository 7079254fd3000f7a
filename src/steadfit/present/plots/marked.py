"""The suspects, marked on the data."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from steadfit.analysis.suspects import Outliers
from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.wording import counted, shortened
from steadfit.present.limits import limits
from steadfit.present.palette import RED
from steadfit.present.plots.axis import MAX_LEVELS
from steadfit.present.plots.chart import Chart, check_result
from steadfit.present.plots.data import lines
from steadfit.present.plots.features import Feature
from steadfit.present.plots.points import dots, name_points, pinned
from steadfit.present.plots.scene import Scene
from steadfit.rows import Block

NAMED, TRACED = 6, 20  # of the worst suspects


def suspects(found: Outliers, column: str | None = None, ax: Axes | None = None) -> Axes:
    """With one feature, the suspects beside the lines fitted with and without them.

    With several, those in `column` (by default the one most often at fault), against what predicts it best.
    """
    check_result(found, Outliers)
    if not found:
        return lines({"MSE; there are no suspects": found.with_suspects}, ax=ax)
    blame = Counter(each.column for each in found)
    if column is not None and column not in blame:
        raise UsageError(f"No suspect is in {column!r}. They are in {', '.join(map(repr, blame))}.")
    fits = {"MSE without the suspects": found.without_suspects, "MSE with them": found.with_suspects}
    column, encoding = column or blame.most_common(1)[0][0], found.dataset.encoding
    title = f"{counted(len(found), 'suspect')} among {found.n_rows:,} rows"
    alone = len(encoding.inputs) == 1 and len(encoding.inputs[0].levels) <= MAX_LEVELS  # or some are hidden
    members = [each for each in found if alone or each.column == column]
    scene, members = Scene.of(list(fits.values()), members), members[:TRACED]
    assert scene.marked is not None
    worst = scene.marked.take(np.searchsorted(scene.marked.ids, [each.id for each in members]))
    places = [each.place for each in members[:NAMED]]
    if alone:
        feature = scene.feature(None)
        chart = scene.chart(ax, feature, fits)
        name_points(chart, feature.position(worst), worst.y, places)
        return chart.finish(title, feature.label, scene.target)

    own = None if column == encoding.target else scene.feature(column)
    partner = None if own is None else _partner(scene, own)

    def points(rows: Block) -> Floats:
        if own is None:
            return np.array([rows.design.fitted(scene.fit.solution.beta), rows.y])
        return np.array([rows.y if partner is None else partner.position(rows), own.position(rows)])

    chart = Chart(ax, *scene.notes)
    if len(blame) > 1:
        chart.notes.insert(0, f"Marked: the {blame[column]:,} in {shortened(column)}.")
    others, marked, (x, y) = points(scene.rows), points(scene.marked), points(worst)
    expected = np.array([x, [each.expected for each in members]])
    every_x, every_y = np.hstack([others, marked, expected])
    chart.ax.set(xlim=limits(every_x), ylim=limits(every_y))
    dots(chart, *others)
    chart.name(dots(chart, marked[0], marked[1], marked=True), "suspect value")
    starts, ends = np.transpose(pinned(chart.ax, x, y)), np.transpose(pinned(chart.ax, *expected))
    chart.ax.add_collection(LineCollection(list(np.stack([starts, ends], 1)), colors=RED, lw=0.7, alpha=0.5))
    label = f"expected (worst {TRACED})" if blame[column] > TRACED else "expected"
    chart.plot(*ends.T, "o", color=RED, mfc="white", ms=4, mew=0.8, label=label)
    name_points(chart, x, y, places)
    if own is None:
        return chart.finish(title, f"fitted {scene.target}", scene.target)
    if partner:
        partner.axis.mark(chart, partner.levels)
    unit = " (days since 1970)" if own.axis.variable.kind == "time" else ""
    return chart.finish(title, partner.label if partner else scene.target, shortened(column) + unit)


def _partner(scene: Scene, own: Feature) -> Feature | None:
    """The column whose ranks follow those of `own` most closely; None for the target."""
    rows = scene.rows
    others = [each for each in scene.features if each is not own and not (each.by or each.axis.is_category)]
    columns = [own.position(rows), rows.y, *(feature.position(rows) for feature in others)]
    ranks = np.array([np.sort(values).searchsorted(values) for values in columns], np.float64)
    with np.errstate(all="ignore"):
        correlations = np.asarray(np.corrcoef(ranks))[0, 1:]
    return [None, *others][int(np.nan_to_num(np.abs(correlations)).argmax())]
