"""The rows behind a picture of fitted lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from matplotlib.axes import Axes

from steadfit.analysis.suspects import Outliers, Suspect
from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import UsageError
from steadfit.core.wording import listing, quote, shortened
from steadfit.data.encoding import Encoding
from steadfit.models.linear import Fit
from steadfit.present.limits import limits
from steadfit.present.plots.axis import Axis, column
from steadfit.present.plots.chart import Chart, fit_name, sample_note, stroke
from steadfit.present.plots.features import Feature, features_of
from steadfit.present.plots.linked import Linked
from steadfit.present.plots.points import MAX_POINTS, dots, within_reach
from steadfit.present.plots.profile import Profile, Values
from steadfit.rows import Block, Rows
from steadfit.tables.names import Names
from steadfit.terms import Powers

BANDS = "Bands are 95% intervals."
LONG_TITLE = 40  # characters of names
MAX_MARKED = 2_000  # suspects, worst first
NEARLY = 1.25  # the first fit, whose line is solid, adjusts the points if it is nearly the closest to them
FEW_POINTS = 1_000  # among thousands of levels, a sample has fewer than these in the ones that are shown


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows to draw, and the fit that takes the other features out of them."""

    fit: Fit
    source: Rows  # see `_source`
    rows: Block
    marked: Block | None
    suspect_ids: Ints
    size: int  # the most rows to draw
    sampling: str  # a note, if the rows are not all

    @classmethod
    def of(
        cls, fits: Sequence[Fit], suspects: Sequence[Suspect] | Outliers = (), size: int = MAX_POINTS
    ) -> "Scene":
        fullest = max(fits, key=lambda fit: (fit.problem is not None, fit.n_rows))
        source, ids = _source(fullest), np.array([each.id for each in suspects], np.int64)
        drawn = source.sample(size)
        rows, marked = _built(fullest.encoding, _among(drawn, ids, invert=True)), None
        if suspects:
            marked = Block.join(source.reduce(lambda block: [_among(block, ids[:MAX_MARKED])]))
            marked = _built(fullest.encoding, marked)

        def distance(fit: Fit) -> float:
            """From the ordinary rows. Where no suspects were set aside, a tenth of the rows may be wild."""
            with np.errstate(all="ignore"):
                misses = np.abs(rows.residual(fit.solution.beta))
                miss = misses.mean() if suspects else np.quantile(misses, 0.9)
            return np.inf if np.isnan(miss) else float(miss)

        # A fit to other rows may have other centres and knots.
        distances = {fit: distance(fit) for fit in fits if fit.encoding.columns == fullest.encoding.columns}
        best = next(fit for fit, far in distances.items() if far <= NEARLY * min(distances.values()))
        return cls(best, source, rows, marked, ids, size, sample_note(drawn.n, fullest.n_rows))

    @once
    def profile(self) -> Profile:
        return Profile(self.fit, self.rows)

    @once
    def features(self) -> list[Feature]:
        """From the strongest."""
        return self.linked_features(())

    def linked_features(self, links: Sequence[Linked]) -> list[Feature]:
        encoding = self.fit.encoding

        def counted(axis: Axis) -> Ints:
            return self.source.reduce(lambda block: axis.counts(_with_columns(encoding, block)))

        return features_of(self.profile, cache(counted), links)

    def feature(self, choice: str | int | None) -> Feature:
        """By its name or its column's position in the model. By default, the strongest without a pair."""
        inputs, alone = self.fit.encoding.inputs, [each for each in self.features if not each.by]
        if choice is None:
            return alone[0]
        wanted = inputs[choice].name if isinstance(choice, int) and 0 <= choice < len(inputs) else str(choice)
        named = {":".join(axis.name for axis in each.axes[::-1]): each for each in self.features}
        named |= {each.name: each for each in self.features}
        by_axes = {frozenset(each.axes): each for each in self.features}
        for term, axes in zip(self.fit.encoding.terms, self.profile.axes_of_terms, strict=True):
            if each := by_axes.get(frozenset(axes)):  # and by its terms and columns
                for name in [term.name] if each.by else [term.name, term.field.name]:
                    named.setdefault(name, each)
        if (position := Names(list(named)).named(wanted)) is None:
            names = listing([quote(each.name) for each in self.features])
            raise UsageError(f"The model has no feature {choice!r}. It has {names}.")
        return list(named.values())[position]

    @property
    def target(self) -> str:
        return shortened(self.fit.encoding.target)

    @property
    def height(self) -> str:
        """What the vertical axis shows."""
        return f"{self.target}, adjusted" if self.adjustment else self.target

    @property
    def adjustment(self) -> str:
        held = f"Other features are held at typical values, by {fit_name(self.fit)}."
        return held if len(self.profile.held) > 1 else ""

    @property
    def notes(self) -> list[str]:
        cut = f"The worst {MAX_MARKED:,} of {len(self.suspect_ids):,} suspects."
        return [self.sampling, cut if len(self.suspect_ids) > MAX_MARKED else ""]

    def title(self, feature: Feature) -> str:
        name = " and ".join(shortened(axis.name) for axis in feature.axes)
        if len(self.target + name) > LONG_TITLE:  # the axes name them
            return "Partial effect" if self.adjustment else "The data and the fit"
        return f"Effect of {name} on {self.target}" if self.adjustment else f"{self.target} against {name}"

    def showing(self, feature: Feature) -> "Scene":
        """With rows enough in the levels that `feature` shows."""
        if not (self.sampling and feature.axis.is_category and feature.shows(self.rows).sum() < FEW_POINTS):
            return self
        encoding = self.fit.encoding
        drawn = self.source.where(lambda block: feature.shows(_with_columns(encoding, block))).sample(
            self.size
        )
        rows = _built(encoding, _among(drawn, self.suspect_ids, invert=True))
        scene = replace(self, rows=rows, sampling=self.sampling if drawn.n == self.size else "")
        vars(scene)["profile"] = self.profile  # the typical values stay those of all the levels
        return scene

    def points(self, feature: Feature) -> list[Floats]:
        """(x, y) of the ordinary rows, and of the marked ones if there are any.

        Each y is the target, less what the fit puts down to other axes being off typical.
        """
        groups = []
        for rows in [self.rows] if self.marked is None else [self.rows, self.marked]:
            with np.errstate(all="ignore"):
                height = self.profile.fitted(feature.of_rows(rows)) + rows.residual(self.fit.solution.beta)
                x, y = feature.position(rows), self.fit.encoding.transform.inverse(height)
            groups.append(np.array([x, y])[:, ~(np.isnan(x) | np.isnan(y))])
        return groups

    def chart(self, ax: Axes | None, feature: Feature, fits: Mapping[str, Fit]) -> Chart:
        """`draw` on axes of its own, with the notes."""
        scene = self.showing(feature)
        chart = Chart(ax, scene.adjustment, *scene.notes)
        scene.draw(chart, feature, fits)
        return chart

    def draw(
        self, chart: Chart, feature: Feature, fits: Mapping[str, Fit], scale: Sequence[float] | None = None
    ) -> None:
        """The points and the line of each fit. `scale` is the vertical range, if it is shared."""
        groups = self.points(feature)
        tight = self.marked is None or bool(self.adjustment)
        x, y = np.hstack(groups)
        low, high = scale or limits(y, tight=tight)
        chart.ax.set(xlim=limits(x, tight=tight), ylim=(low, high))
        feature.axis.mark(chart, feature.levels)
        dots(chart, *groups[0])
        if feature.by or len(fits) == 1:
            label, fit = next(iter(fits.items()), ("", self.fit))
            self.trace(chart, feature, fit, label, has_band=True)
        else:
            for k, (label, fit) in enumerate(fits.items()):
                self.trace(chart, feature, fit, label, k)
        for x, y in groups[1:]:
            chart.name(dots(chart, x, y, marked=True), "suspect rows")

    def lines(self, ax: Axes, feature: Feature) -> list[tuple[str, Floats, Values]]:
        """`Feature.lines` across these axes, but for their margins."""
        low, high = ax.get_xlim()
        return feature.lines(self.rows, low + (high - low) / 22, high - (high - low) / 22)

    def trace(
        self, chart: Chart, feature: Feature, fit: Fit, label: str, first: int = 0, has_band: bool = False
    ) -> None:
        """A fit's line, or its lines for an interaction, in the styles from `first` on."""
        ax, in_units = chart.ax, fit.encoding.transform.inverse
        profile = self.profile if fit is self.fit else Profile(fit, self.profile.rows)
        for k, (words, x, at) in enumerate(self.lines(ax, feature), first):
            with np.errstate(all="ignore"):
                fitted = profile.fitted(at)
                y = in_units(fitted)
            is_free = ax.get_autoscaley_on()  # of limits, which will then follow the lines
            in_view = is_free or not ((y < ax.get_ylim()[0]).all() or (y > ax.get_ylim()[1]).all())
            said = shortened(words or label, 52) + ("" if in_view else " (off the scale)")
            chart.plot(x, y if is_free else within_reach(ax, y), zorder=3, label=said, **stroke(k))
            margins = np.hypot(profile.margins(at), feature.path_margins(at)) if has_band else np.nan
            if np.isfinite(margins).any():
                low, high = in_units(fitted - margins), in_units(fitted + margins)
                ax.fill_between(x, low, high, color=stroke(k)["color"], alpha=0.2, linewidth=0, zorder=2)
                chart.notes.append(BANDS)


def _source(fit: Fit) -> Rows:
    """Rows that `_built` takes. Plain terms give their columns back, so they need no `values`."""
    fit.checked_training()
    assert fit.dataset is not None
    return fit.dataset.values if _needs_values(fit.encoding) else fit.dataset.rows


def _needs_values(encoding: Encoding) -> bool:
    has_sign = all(term.powers[0] == 1 for term in encoding.terms if isinstance(term, Powers))
    return not (encoding.is_plain and has_sign)


def _with_columns(encoding: Encoding, block: Block) -> Block:
    """With the table's columns among the extras."""
    values = list(block.X.T) if _needs_values(encoding) else encoding.values(block.design)
    return block._replace(extras={column(f.name): x for f, x in zip(encoding.inputs, values, strict=True)})


def _built(encoding: Encoding, block: Block) -> Block:
    """With those, and the model's design and target."""
    block = _with_columns(encoding, block)
    if not _needs_values(encoding):
        return block
    design = encoding.design(list(block.extras.values()), block.n)
    return block._replace(design=design, y=encoding.transform.forward(block.y))


def _among(rows: Block, ids: Ints, invert: bool = False) -> Block:
    return rows.take(np.flatnonzero(np.isin(rows.ids, ids, invert=invert)))
