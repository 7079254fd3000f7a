"""The parts of lines that lie in a view. A canvas cannot draw to a point that is very far outside."""

import numpy as np

from steadfit.core.arrays import Floats, Mask

FAR = 1e12  # widths of the view. Between two such points, rounding hides where a segment passes


def within(points: Floats, bounds: Floats) -> Mask:
    """`bounds` are (low, high) for each axis."""
    return np.asarray(((bounds[:, 0] <= points) & (points <= bounds[:, 1])).all(axis=-1))


def clip(first: Floats, second: Floats, bounds: Floats) -> Floats:
    """The visible parts of the segments from first[i] to second[i], as pairs of ends (Liang and Barsky).

    Each is measured from the end that is nearer to the view, which keeps the digits that matter.
    """
    middle, width = bounds.mean(axis=1), np.ptp(bounds, axis=1)
    ends = np.stack([first, second])
    distance = np.abs((ends - middle) / width).max(axis=2)
    near, far = np.where((distance[0] <= distance[1])[:, None], ends, ends[::-1])
    move = far - near
    # The shares of the move at which it crosses each edge; infinite if it runs beside that edge.
    with np.errstate(all="ignore"):
        crossings = (bounds.T[:, None] - near) / move
    enters = np.fmax.reduce(crossings.min(axis=0), axis=1, initial=0.0)
    leaves = np.fmin.reduce(crossings.max(axis=0), axis=1, initial=1.0)
    seen = (enters <= leaves) & (distance.min(axis=0) < FAR)
    shares = np.column_stack([enters, leaves])[seen, :, None]
    return np.asarray(near[seen, None] + shares * move[seen, None])
