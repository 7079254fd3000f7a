"""The suspects, marked on the data."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from steadfit.analysis.suspects import Outliers
from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.wording import counted, shortened
from steadfit.present.palette import RED
from steadfit.present.plots.canvas import axes_or_new, finish
from steadfit.present.plots.data import lines
from steadfit.present.plots.features import MAX_LEVELS, Feature, find
from steadfit.present.plots.points import dots, frame, name_points, pinned
from steadfit.present.plots.results import check_result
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
    scene, ax = Scene.of(list(fits.values()), members), axes_or_new(ax)
    assert scene.marked is not None
    members = members[:TRACED]
    worst = scene.marked.take(np.searchsorted(scene.marked.ids, [each.id for each in members]))
    places = [each.place for each in members[:NAMED]]
    if alone:
        feature = scene.features[0]
        key, notes = scene.draw(ax, feature, fits)
        name_points(ax, feature.position(worst)[:NAMED], worst.y[:NAMED], places)
        return finish(ax, title, feature.label, scene.target, [*scene.notes, *notes], key)

    own = None if column == encoding.target else find(scene.features, column)
    partner = None if own is None else _partner(scene, own)

    def points(rows: Block) -> Floats:
        if own is None:
            return np.array([rows.design.fitted(scene.beta), rows.y])
        return np.array([rows.y if partner is None else partner.position(rows), own.position(rows)])

    others, marked, (x, y) = points(scene.rows), points(scene.marked), points(worst)
    expected = np.array([x, [each.expected for each in members]])
    every = np.hstack([others, marked, expected])
    notes = [frame(ax, every[0], every[1], tight=False), *scene.notes]
    dots(ax, *others)
    key = [(dots(ax, marked[0], marked[1], marked=True), "suspect value")]
    ends = np.transpose([pinned(ax, x, y), pinned(ax, *expected)], (2, 0, 1))
    ax.add_collection(LineCollection(list(ends), colors=RED, linewidths=0.7, alpha=0.5))
    key += [
        (
            ax.plot(*ends[:, 1].T, "o", color=RED, mfc="white", ms=4, mew=0.8)[0],
            "expected" + f" (worst {TRACED})" * (blame[column] > TRACED),
        )
    ]
    name_points(ax, x[:NAMED], y[:NAMED], places)
    notes += partner.mark_axis(ax) if partner else []
    notes.insert(0, f"Marked: the {blame[column]:,} in {shortened(column)}." * (len(blame) > 1))
    across = partner.label if partner else "fitted " * (own is None) + scene.target
    label = shortened(column) + " (days since 1970)" * (own is not None and own.term.field.kind == "time")
    return finish(ax, title, across, label, notes, key)


def _partner(scene: Scene, own: Feature) -> Feature | None:
    """The column whose ranks follow those of `own` most closely; None for the target."""
    rows = scene.rows
    others = [f for f in scene.features if f is not own and not f.is_category]
    columns = np.array([own.position(rows), rows.y, *(feature.position(rows) for feature in others)])
    ranks = np.array([np.sort(values).searchsorted(values) for values in columns], np.float64)
    with np.errstate(all="ignore"):
        closest = int(np.nan_to_num(np.abs(np.asarray(np.corrcoef(ranks))[0, 1:])).argmax())
    return others[closest - 1] if closest else None
