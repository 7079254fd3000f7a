"""What each term adds to a prediction, measured from what it adds on average over the training rows."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.data.encoding import Encoding
from steadfit.inference import Units
from steadfit.rows import Dense, Design, Rows
from steadfit.terms.transform import Transform

MOST_ROWS, MOST_CELLS = 10_000, 1_000_000  # of the sample that is averaged over
CLOSE = 1e-6  # of the terms' sizes: a row this near the baseline is too near for a secant to it


@dataclass(frozen=True, eq=False)
class Parts:
    """One entry for each term, on the scale that was fitted."""

    averages: Floats
    sizes: Floats  # the mean distance from the average: how much the term matters

    @classmethod
    def of(cls, rows: Rows, encoding: Encoding, beta: Floats) -> "Parts":
        sample = rows.sample(min(MOST_ROWS, MOST_CELLS // (len(encoding.terms) + 1)))
        shares = sample.weigh(np.ones(sample.n)) / sample.weight
        with np.errstate(all="ignore"):
            parts = by_term(sample.design, encoding, beta)
            averages = shares @ parts
            return cls(averages, shares @ np.abs(parts - averages))

    def of_rows(self, design: Design, encoding: Encoding, beta: Floats, units: Units) -> Floats:
        """The baseline, then a column for each term, so that each row adds up to its prediction.

        Where the target's `units` are not those fitted, the way from the baseline to the prediction is
        shared out in proportion to the parts.
        """
        baseline, parts = beta[0] + self.averages.sum(), by_term(design, encoding, beta) - self.averages
        step, least = parts.sum(axis=1), CLOSE * self.sizes.sum() + EPS * abs(baseline)
        secant_step = np.where(np.abs(step) > np.fmax(least, 0), step, np.fmax(least, EPS))
        start = units(np.full(len(design), baseline), design)
        slope = (units(baseline + secant_step, design) - start) / secant_step
        parts *= slope[:, None]
        return np.column_stack([units(design.fitted(beta), design) - parts.sum(axis=1), parts])

    def sizes_in_units(self, beta: Floats, transform: Transform) -> Floats:
        """In the target's units at the baseline; or under a logarithm, as a share of the prediction."""
        if transform.startswith("log"):
            return transform.inverse(self.sizes) - transform.inverse(np.zeros(1))
        baseline = beta[0] + self.averages.sum()
        return 2 * abs(baseline) * self.sizes if transform else self.sizes


def by_term(design: Design, encoding: Encoding, beta: Floats) -> Floats:
    """A column for each term. With the intercept, they add up to the fitted values."""
    coef, spans = beta[1:], encoding.spans
    if isinstance(design, Dense):
        parts = [design.dense()[:, span] @ coef[span] for span in spans]
        return np.array(parts).reshape(len(spans), len(design)).T

    from scipy.sparse import csc_array

    edges = [0, *(span.stop for span in spans)]
    own_coefficients = csc_array((coef, np.arange(len(coef)), edges), (len(coef), len(spans)))
    return np.asarray((design.sparse() @ own_coefficients).toarray())
