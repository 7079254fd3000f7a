"""Terms that bring a penalty, whose strength the solvers choose from the data.

splines.py   knots, and B-splines on them as cubics cell by cell
margin.py    the basis along one variable, and its axes from the level to the quickest wave
curve.py     s() and yearly(): one margin, or the products of two
"""

from steadfit.terms.curves.curve import Curve, Shrunk, with_main_effects

__all__ = ["Curve", "Shrunk", "with_main_effects"]
