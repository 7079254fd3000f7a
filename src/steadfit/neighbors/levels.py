"""Exact search with a category of many levels, which no index could give an axis each.

Every row of another level is the same step farther away than its other columns make it. So two searches
without the category will do: one within the query's own level, and one among all the rows. The shells of
the second, less those of the first, are the other levels.
"""

from steadfit.core.arrays import Floats
from steadfit.neighbors.metric import AXES, Metric
from steadfit.neighbors.points import Finder, Points
from steadfit.neighbors.shells import Shells

MOST_SPLITS = 3  # each doubles the number of searches
FEW_CELLS = 200_000  # rows x levels that one search handles sooner than two


class ByLevel:
    def __init__(self, points: Points, column: int, splits: int) -> None:
        self.metric, self.step = points.metric, points.metric.stretch[column] ** 2
        self.own_level = split_levels(points.matching(column), splits - 1)
        self.any_level = split_levels(points.ignoring(column), splits - 1)

    def finder(self, queries: Floats, reach: Floats) -> Finder:
        own, every = self.own_level.finder(queries, reach), self.any_level.finder(queries, reach)

        def around(queries: Floats, reach: Floats) -> Shells:
            inside = own.around(queries, reach)
            outside = _less(every.around(queries, reach), inside, reach, self.metric)
            return inside.merge(outside._replace(distance=outside.distance + self.step), reach, self.metric)

        return Finder(around, min(own.batch, every.batch))


def split_levels(points: Points, splits: int = MOST_SPLITS) -> Points | ByLevel:
    """Take the categories with most levels out of the index, where that pays."""
    n_levels = points.metric.n_levels * (points.metric.stretch > 0)
    column = int(n_levels.argmax())
    pays = n_levels[column] > AXES and n_levels[column] * len(points.X) > FEW_CELLS
    return ByLevel(points, column, splits) if pays and splits else points


def _less(whole: Shells, part: Shells, reach: Floats, metric: Metric) -> Shells:
    """The shells of `whole` without the rows of `part`, as far out as both are complete."""
    radius = whole.cut(reach)[1][:, None]
    rest = whole.join(Shells(part.distance, -part.rows, -part.mass, -part.total), metric)
    kept = (rest.rows > 0) & (rest.distance <= radius + metric.slack(radius))
    return rest.only(kept)
