"""Losses as users write them: with and without derivatives, and never declaring their corners."""

import numpy as np

import steadfit as sf


class LogCosh(sf.Loss):
    def value(self, r):
        return np.logaddexp(r, -r) - np.log(2)


class LogCoshWithSlope(LogCosh):
    def slope(self, r):
        return np.tanh(r)

    def curvature(self, r):
        return 1 - np.tanh(r) ** 2


class Lopsided(sf.Loss):
    """Four times the check function at 0.75."""

    def value(self, r):
        return np.where(r > 0, 3 * r, -r)


class LopsidedWithSlope(Lopsided):
    def slope(self, r):
        return np.where(r > 0, 3.0, -1.0)


class Insensitive(sf.Loss):
    def value(self, r):
        return np.maximum(np.abs(r) - 0.5, 0)


class Expectile(sf.Loss):
    def value(self, r):
        return np.where(r > 0, 4, 1) * r * r
