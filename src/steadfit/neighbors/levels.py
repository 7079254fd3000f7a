"""Exact search with a category of many levels, which no index could give an axis each.

Every row of another level is the same step farther away than its other columns make it. So two searches
without the category will do: one within the query's own level, and one among all the rows. The shells of
the second, less those of the first, are the other levels.
"""

from steadfit.core.arrays import Floats
from steadfit.neighbors.metric import Metric
from steadfit.neighbors.points import Finder, Points
from steadfit.neighbors.shells import Shells

MOST_SPLITS = 2  # each doubles the number of searches
FEW_CELLS = 1_000_000  # rows x levels for which one search is quicker than two


class ByLevel:
    def __init__(self, points: Points, column: int) -> None:
        self.metric, self.step = points.metric, points.metric.stretch[column] ** 2
        self.own_level = split_levels(points.matching(column))
        self.any_level = split_levels(points.ignoring(column))

    def finder(self, queries: Floats, reach: Floats) -> Finder:
        own, every = self.own_level.finder(queries, reach), self.any_level.finder(queries, reach)

        def around(queries: Floats, reach: Floats) -> Shells:
            inside = own.around(queries, reach)
            outside = _less(every.around(queries, reach), inside, reach, self.metric)
            return inside.merge(outside._replace(distance=outside.distance + self.step), reach, self.metric)

        return Finder(around, min(own.batch, every.batch))


def split_levels(points: Points) -> Points | ByLevel:
    """Take the wide categories out of the index, where that pays. Otherwise a scan compares their codes."""
    wide = points.metric.wide
    cells = points.sums[0].sum() * points.metric.n_levels[wide].max(initial=0)
    if 0 < len(wide) <= MOST_SPLITS and (points.matched or cells > FEW_CELLS):
        return ByLevel(points, int(wide[0]))
    return points


def _less(whole: Shells, part: Shells, reach: Floats, metric: Metric) -> Shells:
    """The shells of `whole` without the rows of `part`, as far out as both are complete."""
    radius = whole.cut(reach)[1][:, None]
    rest = whole.join(Shells(part.distance, -part.rows, -part.mass, -part.total), metric)
    kept = (rest.rows > 0) & (rest.distance <= radius + metric.slack(radius))
    return rest.only(kept)
