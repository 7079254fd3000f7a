"""Exact neighbour search, and the averages that k-NN regression takes over it.

An index proposes candidates and bounds the distance of all other points. `Points` measures the
candidates exactly and asks for more until that bound proves the answer. The result is `Shells`:
what lies at each distinct distance, so that tied rows are never told apart.
"""

from steadfit.neighbors.compact import Compact
from steadfit.neighbors.metric import Metric
from steadfit.neighbors.search import Search

__all__ = ["Compact", "Metric", "Search"]
