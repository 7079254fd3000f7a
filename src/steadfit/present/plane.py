from steadfit.analysis.plane import Plane, training_problem, window
from steadfit.present.limits import contour_levels

__all__ = ["Plane", "contour_levels", "training_problem", "window"]
