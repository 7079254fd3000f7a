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
from steadfit.present.plots.axis import column as key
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
    loss = found.with_suspects.loss.name
    if not found.in_fit:
        return lines({f"{loss}; there are no suspects": found.with_suspects}, ax=ax)
    blame = Counter(each.column for each in found.in_fit)
    if column is not None and column not in blame:
        raise UsageError(f"No suspect is in {column!r}. They are in {', '.join(map(repr, blame))}.")
    fits = {f"{loss} without the suspects": found.without_suspects, f"{loss} with them": found.with_suspects}
    column, encoding = column or blame.most_common(1)[0][0], found.dataset.encoding
    title = f"{counted(len(found.in_fit), 'suspect')} among {found.n_rows:,} rows"
    alone = len(encoding.inputs) == 1 and len(encoding.inputs[0].levels) <= MAX_LEVELS  # or some are hidden
    members = [each for each in found.in_fit if alone or each.column == column]
    scene, members = Scene.of(list(fits.values()), members), members[:TRACED]
    assert scene.marked is not None
    worst = scene.marked.take(np.searchsorted(scene.marked.ids, [each.id for each in members]))
    places, in_units = [each.place for each in members[:NAMED]], encoding.transform.inverse
    if alone:
        feature = scene.feature(None)
        chart = scene.chart(ax, feature, fits)
        name_points(chart, feature.position(worst), in_units(worst.y), places)
        return chart.finish(title, feature.label, scene.target)

    is_target = column == encoding.target
    partner = None if is_target else _partner(scene, column)

    def points(rows: Block) -> Floats:
        """In the table's own units, whatever the model makes of them."""
        if is_target:
            return in_units(np.array([rows.design.fitted(scene.fit.solution.beta), rows.y]))
        return np.array([partner.position(rows) if partner else in_units(rows.y), rows.extras[key(column)]])

    chart = Chart(ax, *scene.notes)
    if len(blame) > 1:
        chart.notes.insert(0, f"Marked: the {blame[column]:,} in {shortened(column)}.")
    others, marked = (xy[:, ~np.isnan(xy).any(axis=0)] for xy in map(points, (scene.rows, scene.marked)))
    x, y = points(worst)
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
    if is_target:
        return chart.finish(title, f"fitted {scene.target}", scene.target)
    if partner:
        partner.axis.mark(chart, partner.levels)
    is_time = any(field.name == column and field.kind == "time" for field in encoding.inputs)
    unit = " (days since 1970)" if is_time else ""
    return chart.finish(title, partner.label if partner else scene.target, shortened(column) + unit)


def _partner(scene: Scene, column: str) -> Feature | None:
    """The feature whose ranks follow those of `column` most closely; None for the target."""
    assert scene.marked is not None
    rows, others = scene.rows, []
    for each in scene.features:
        is_apart = all(field.name != column for field in each.axis.variable.fields)
        if is_apart and not (each.by or each.axis.is_category) and each.shows(scene.marked).all():
            others.append(each)
    columns = [rows.extras[key(column)], rows.y, *(feature.position(rows) for feature in others)]
    ranks = np.array([np.sort(values).searchsorted(values) for values in columns], np.float64)
    with np.errstate(all="ignore"):
        correlations = np.asarray(np.corrcoef(ranks))[0, 1:]
    return [None, *others][int(np.nan_to_num(np.abs(correlations)).argmax())]
