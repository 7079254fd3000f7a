"""Fitted lines over the data. With several features, the effect of one while the others are held still."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steadfit.analysis.plane import training_problem
from steadfit.analysis.suspects import Outliers
from steadfit.analysis.suspects.result import Suspect
from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import shortened
from steadfit.models.linear import Fit
from steadfit.models.quantiles import Quantiles
from steadfit.present.limits import limits
from steadfit.present.palette import BLUE, MUTED
from steadfit.present.plots.canvas import (
    LEGEND,
    Key,
    axes_or_new,
    figure_or_new,
    finish,
    letter_legend,
    placeholders,
    stroke,
)
from steadfit.present.plots.features import Feature, features_of
from steadfit.present.plots.lettering import inscribe
from steadfit.present.plots.points import (
    MAX_POINTS,
    dots,
    frame,
    rows_with,
    sample_note,
    within_reach,
)
from steadfit.present.plots.results import check_result
from steadfit.rows import Block

Fits = Fit | Sequence[Fit] | Mapping[str, Fit]

PANELS, MAX_PANELS = 6, 60
LONG_TITLE = 40  # characters of names
MAX_MARKED = 2_000  # suspects, worst first


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows to draw, and the fit that takes the other features out of them."""

    fit: Fit
    rows: Block
    marked: Block | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        fits: Sequence[Fit],
        suspects: Outliers | None = None,
        chosen: Sequence[Suspect] = (),
        size: int = MAX_POINTS,
    ) -> "Scene":
        """`chosen` are the suspects to mark, if not all."""
        fullest = max(fits, key=lambda fit: (fit.problem is not None, fit.n_rows))
        source = training_problem(fullest).rows
        rows, marked = source.sample(size), None
        notes = [sample_note(rows.n, fullest.n_rows)]
        if suspects:
            ids = np.array([suspect.id for suspect in chosen or suspects])
            marked = rows_with(source, ids[:MAX_MARKED])
            rows = rows.take(np.flatnonzero(~np.isin(rows.ids, ids)))
            notes += [f"The worst {MAX_MARKED:,} of {len(ids):,} suspects."] * (len(ids) > MAX_MARKED)

        def distance(fit: Fit) -> float:
            """From the ordinary rows. Where no suspects were set aside, a tenth of the rows may be wild."""
            with np.errstate(all="ignore"):
                misses = np.abs(rows.residual(fit.beta))
                return float(
                    np.nan_to_num(misses.mean() if suspects else np.quantile(misses, 0.9), nan=np.inf)
                )

        return cls(min(fits, key=distance), rows, marked, tuple(notes))

    @property
    def adjustment(self) -> str:
        several = len(self.fit.encoding.inputs) > 1
        return f"Other features are held at typical values, by the {self.fit.loss.name} fit." * several

    def points(self, feature: Feature) -> list[Floats]:
        """(x, y) of the ordinary rows, and of the marked ones if there are any."""
        blocks = [self.rows] if self.marked is None else [self.rows, self.marked]
        with np.errstate(all="ignore"):
            groups = [np.array([feature.position(rows), feature.height(rows, self.fit)]) for rows in blocks]
        return [points[:, ~np.isnan(points).any(axis=0)] for points in groups]

    def draw(
        self, ax: Axes, feature: Feature, fits: Mapping[str, Fit], scale: tuple[float, float] | None = None
    ) -> tuple[Key, list[str]]:
        """The points and the line of each fit. Returns the legend and any notes."""
        groups = self.points(feature)
        tight = self.marked is None or bool(self.adjustment)
        x, y = np.hstack(groups)
        notes = [frame(ax, x, y, tight, scale), *feature.mark_axis(ax)]
        drawn = [dots(ax, x, y, marked=bool(k)) for k, (x, y) in enumerate(groups)]
        (x, X), (low, high) = feature.trace(ax), ax.get_ylim()
        key: Key = []
        for k, (label, fit) in enumerate(fits.items()):
            with np.errstate(all="ignore"):
                y = fit.predict_matrix(X)
            hidden = not (y.min() <= high and y.max() >= low)
            line = ax.plot(x, within_reach(ax, y), zorder=3, label=label, **stroke(k))[0]
            key.append((line, shortened(label, 48) + " (off the scale)" * hidden))
        return key + [(artist, "suspect rows") for artist in drawn[1:]], notes

    def title(self, feature: Feature) -> str:
        target, name = shortened(self.fit.encoding.target), shortened(feature.column.name)
        if len(target + name) > LONG_TITLE:  # the axes name them
            return "Partial effect" if self.adjustment else "The data and the fit"
        return f"Effect of {name} on {target}" if self.adjustment else f"{target} against {name}"


def lines(
    fits: Fits, feature: str | int | None = None, suspects: Outliers | None = None, ax: Axes | None = None
) -> Axes:
    """The data with the line of each fit, against `feature` (by default the strongest).

    `fits` is one fit, a list, or a mapping from labels. `suspects` marks the result of `sf.outliers`.
    """
    labelled = _labelled(fits)
    scene = Scene.of(list(labelled.values()), suspects)
    chosen = features_of(scene.fit, scene.rows, None if feature is None else [feature])[0]
    ax = axes_or_new(ax)
    key, notes = scene.draw(ax, chosen, labelled)
    notes = [scene.adjustment, *scene.notes, *notes]
    return finish(ax, scene.title(chosen), chosen.label, shortened(scene.fit.encoding.target), notes, key)


def effects(
    fits: Fits,
    features: Sequence[str | int] | None = None,
    suspects: Outliers | None = None,
    figure: Figure | None = None,
    columns: int | None = None,
) -> list[Axes]:
    """`lines` for each of `features` (by default the six strongest), on one scale. It sizes the figure."""
    labelled = _labelled(fits)
    scene = Scene.of(list(labelled.values()), suspects, size=MAX_POINTS // 2)
    chosen = features_of(scene.fit, scene.rows, [features] if isinstance(features, str) else features)
    shown = chosen[:PANELS] if features is None else chosen
    if not 0 < len(shown) <= MAX_PANELS:
        raise UsageError(f"Choose from 1 to {MAX_PANELS} features, not {len(shown)}.")
    columns = min(columns or (2 if len(shown) == 4 else 3), len(shown))
    rows, figure = ceil(len(shown) / columns), figure_or_new(figure)
    figure.set_size_inches(max(3.1 * columns, 6.4), 2.6 * rows + 1.0)
    axes = [figure.add_subplot(rows, columns, k + 1) for k in range(len(shown))]
    target = shortened(scene.fit.encoding.target)
    scale = limits(np.hstack([group[1] for feature in shown for group in scene.points(feature)]), tight=True)
    strongest = f"The {len(shown)} strongest of {len(chosen):,} features." * (len(shown) < len(chosen))
    remarks = [scene.adjustment, strongest, *scene.notes]
    for k, (ax, feature) in enumerate(zip(axes, shown, strict=True)):
        key, (outside, *notes) = scene.draw(ax, feature, labelled, scale)
        finish(ax, "", feature.label, target * (k % columns == 0), notes)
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
    chosen = features_of(scene.fit, scene.rows, None if feature is None else [feature])[0]
    ax = axes_or_new(ax)
    key, notes = scene.draw(ax, chosen, {})
    x, X = chosen.trace(ax)
    heights = model.predict_matrix(X).T
    for k in range(middle):
        alpha = 0.45 / (middle + 1.5)
        band = ax.fill_between(x, heights[k], heights[-1 - k], color=BLUE, alpha=alpha, linewidth=0, zorder=1)
        dashes = stroke(k + 1)["linestyle"] if middle <= 3 else "-"
        edges = ax.plot(x, heights[k], x, heights[-1 - k], color=BLUE, linewidth=1, linestyle=dashes)
        if middle <= 3 or k == 0:
            key.append((edges[0] if middle <= 3 else band, f"{taus[k]:g} and {taus[-1 - k]:g}"))
    if len(taus) % 2:
        key.append((ax.plot(x, heights[middle], **stroke(0))[0], f"{taus[middle]:g}"))
    target = shortened(model.encoding.target)
    notes = [scene.adjustment, *scene.notes, *notes]
    return finish(
        ax,
        f"Quantiles of {target}" if len(target) < LONG_TITLE else "Quantiles",
        chosen.label,
        target,
        notes,
        key,
    )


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
