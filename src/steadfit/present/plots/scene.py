"""The rows behind a picture of fitted lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from steadfit.analysis.plane import training_problem
from steadfit.analysis.suspects.result import Outliers, Suspect
from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import UsageError
from steadfit.core.wording import listing, quote, shortened
from steadfit.models.linear import Fit
from steadfit.present.limits import limits
from steadfit.present.plots.chart import Chart, sample_note, stroke
from steadfit.present.plots.features import Feature, features_of
from steadfit.present.plots.points import MAX_POINTS, dots, within_reach
from steadfit.rows import Block
from steadfit.solvers import Problem
from steadfit.tables.names import Names

LONG_TITLE = 40  # characters of names
MAX_MARKED = 2_000  # suspects, worst first
NEARLY = 1.25  # the first fit, whose line is solid, adjusts the points if it is nearly the closest to them
FEW_POINTS = 1_000  # among thousands of levels, a sample has fewer than these in the ones that are shown


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows to draw, and the fit that takes the other features out of them."""

    fit: Fit
    beta: Floats  # on the columns of the design
    problem: Problem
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
        problem, ids = training_problem(fullest), np.array([each.id for each in suspects], np.int64)
        sample, marked = problem.rows.sample(size), None
        rows = _among(sample, ids, invert=True)
        if suspects:
            marked = Block.join(problem.rows.reduce(lambda block: [_among(block, ids[:MAX_MARKED])]))

        def distance(fit: Fit) -> float:
            """From the ordinary rows. Where no suspects were set aside, a tenth of the rows may be wild."""
            with np.errstate(all="ignore"):
                misses = np.abs(rows.residual(fit.solution.beta))
                miss = misses.mean() if suspects else np.quantile(misses, 0.9)
            return np.inf if np.isnan(miss) else float(miss)

        # A fit to other rows may build its powers about another centre.
        distances = {fit: distance(fit) for fit in fits if fit.encoding.centred == fullest.encoding.centred}
        best = next(fit for fit, far in distances.items() if far <= NEARLY * min(distances.values()))
        sampling = sample_note(sample.n, fullest.n_rows)
        return cls(best, best.solution.beta, problem, rows, marked, ids, size, sampling)

    @once
    def features(self) -> list[Feature]:
        """From the strongest."""
        return features_of(self.fit.encoding, self.beta, self.rows, self.problem.moments.mean)

    def feature(self, choice: str | int | None) -> Feature:
        """By its name or its position in the model. By default, the strongest."""
        names = tuple(term.field.name for term in self.fit.encoding.terms)
        position = Names(names).named(choice) if isinstance(choice, str) else choice
        for feature in self.features:
            if choice is None or feature.index == position:
                return feature
        raise UsageError(f"The model has no feature {choice!r}. It has {listing(list(map(quote, names)))}.")

    @property
    def target(self) -> str:
        return shortened(self.fit.encoding.target)

    @property
    def adjustment(self) -> str:
        held = f"Other features are held at typical values, by the {self.fit.loss.name} fit."
        return held if len(self.fit.encoding.terms) > 1 else ""

    @property
    def notes(self) -> list[str]:
        cut = f"The worst {MAX_MARKED:,} of {len(self.suspect_ids):,} suspects."
        return [self.sampling, cut if len(self.suspect_ids) > MAX_MARKED else ""]

    def title(self, feature: Feature) -> str:
        name = shortened(feature.name)
        if len(self.target + name) > LONG_TITLE:  # the axes name them
            return "Partial effect" if self.adjustment else "The data and the fit"
        return f"Effect of {name} on {self.target}" if self.adjustment else f"{self.target} against {name}"

    def showing(self, feature: Feature) -> "Scene":
        """With rows enough in the levels that `feature` shows."""
        if not (self.sampling and feature.is_category and feature.shows(self.rows).sum() < FEW_POINTS):
            return self
        sample = self.problem.rows.where(feature.shows).sample(self.size)
        rows = _among(sample, self.suspect_ids, invert=True)
        return replace(self, rows=rows, sampling=self.sampling if sample.n == self.size else "")

    def points(self, feature: Feature) -> list[Floats]:
        """(x, y) of the ordinary rows, and of the marked ones if there are any."""
        groups = []
        for rows in [self.rows] if self.marked is None else [self.rows, self.marked]:
            with np.errstate(all="ignore"):
                x, y = feature.position(rows), feature.height(rows, self.fit.encoding, self.beta)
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
        feature.mark_axis(chart)
        dots(chart, *groups[0])
        for k, (label, fit) in enumerate(fits.items()):
            x, design = feature.trace(chart.ax, fit.encoding)
            with np.errstate(all="ignore"):
                y = design.fitted(fit.solution.beta)
            in_view = y.min() <= high and y.max() >= low
            label = shortened(label, 48) + ("" if in_view else " (off the scale)")
            chart.plot(x, within_reach(chart.ax, y), zorder=3, label=label, **stroke(k))
        for x, y in groups[1:]:
            chart.name(dots(chart, x, y, marked=True), "suspect rows")


def _among(rows: Block, ids: Ints, invert: bool = False) -> Block:
    return rows.take(np.flatnonzero(np.isin(rows.ids, ids, invert=invert)))
