"""The rows behind a picture of fitted lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from steadfit.analysis.plane import training_problem
from steadfit.analysis.suspects.result import Outliers, Suspect
from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.wording import shortened
from steadfit.models.linear import Fit
from steadfit.present.plots.canvas import Key, stroke
from steadfit.present.plots.features import Feature, features_of
from steadfit.present.plots.points import MAX_POINTS, dots, frame, sample_note, within_reach
from steadfit.rows import Block
from steadfit.solvers import Problem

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
        return cls(
            best, best.solution.beta, problem, rows, marked, ids, sample_note(sample.n, fullest.n_rows)
        )

    @once
    def features(self) -> list[Feature]:
        """From the strongest."""
        return features_of(self.fit.encoding, self.beta, self.rows, self.problem.moments.mean)

    @property
    def target(self) -> str:
        return shortened(self.fit.encoding.target)

    @property
    def adjustment(self) -> str:
        several = len(self.fit.encoding.terms) > 1
        return f"Other features are held at typical values, by the {self.fit.loss.name} fit." * several

    @property
    def notes(self) -> list[str]:
        total = len(self.suspect_ids)
        return [self.sampling, f"The worst {MAX_MARKED:,} of {total:,} suspects." * (total > MAX_MARKED)]

    def title(self, feature: Feature) -> str:
        name = shortened(feature.name)
        if len(self.target + name) > LONG_TITLE:  # the axes name them
            return "Partial effect" if self.adjustment else "The data and the fit"
        return f"Effect of {name} on {self.target}" if self.adjustment else f"{self.target} against {name}"

    def showing(self, feature: Feature) -> "Scene":
        """With rows enough in the levels that `feature` shows."""
        if not (self.sampling and feature.is_category and feature.shows(self.rows).sum() < FEW_POINTS):
            return self
        sample = self.problem.rows.where(feature.shows).sample(MAX_POINTS)
        return replace(
            self,
            rows=_among(sample, self.suspect_ids, invert=True),
            sampling=self.sampling * (sample.n == MAX_POINTS),
        )

    def points(self, feature: Feature) -> list[Floats]:
        """(x, y) of the ordinary rows, and of the marked ones if there are any."""
        groups = []
        for rows in [self.rows] if self.marked is None else [self.rows, self.marked]:
            with np.errstate(all="ignore"):
                points = np.array(
                    [feature.position(rows), feature.height(rows, self.fit.encoding, self.beta)]
                )
            groups.append(points[:, ~np.isnan(points).any(axis=0)])
        return groups

    def draw(
        self, ax: Axes, feature: Feature, fits: Mapping[str, Fit], scale: tuple[float, float] | None = None
    ) -> tuple[Key, list[str]]:
        """The points and the line of each fit. Returns the legend and any notes."""
        groups = self.points(feature)
        tight = self.marked is None or bool(self.adjustment)
        x, y = np.hstack(groups)
        notes = [frame(ax, x, y, tight, scale), *feature.mark_axis(ax)]
        drawn = [dots(ax, x, y, marked=bool(k)) for k, (x, y) in enumerate(groups)]
        low, high = ax.get_ylim()
        key: Key = []
        for k, (label, fit) in enumerate(fits.items()):
            x, design = feature.trace(ax, fit.encoding)
            with np.errstate(all="ignore"):
                y = design.fitted(fit.solution.beta)
            hidden = not (y.min() <= high and y.max() >= low)
            line = ax.plot(x, within_reach(ax, y), zorder=3, label=label, **stroke(k))[0]
            key.append((line, shortened(label, 48) + " (off the scale)" * hidden))
        return key + [(artist, "suspect rows") for artist in drawn[1:]], notes


def _among(rows: Block, ids: Ints, invert: bool = False) -> Block:
    return rows.take(np.flatnonzero(np.isin(rows.ids, ids, invert=invert)))
