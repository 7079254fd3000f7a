"""A level that training never saw is predicted without its effect, which so becomes part of the error."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.data.encoding import Encoding
from steadfit.inference.prediction.sample import Sample, Source
from steadfit.inference.uncertainty import t_quantile
from steadfit.rows import Design
from steadfit.terms import Category


@dataclass(frozen=True)
class Unseen:
    """The spread of the effects in one shrunk category."""

    source: Source
    deviation: float

    def reach(self, design: Design, outside: float) -> Floats:
        """What it adds to each half of an interval, in quadrature. A few levels tell their spread poorly."""
        df = max(self.source.stop - self.source.start - 1, 1)
        reach = -t_quantile(df, outside) * self.deviation * np.sqrt(1 + 2 / df)
        return np.where(self.source.values(design) == 0, reach, 0.0)


def unseen_of(sample: Sample, residuals: Floats, beta: Floats, encoding: Encoding) -> tuple[Unseen, ...]:
    """From how much the residuals would exceed the sample's errors, were the effects left in them."""
    placed = zip(encoding.columns, encoding.spans, strict=True) if encoding.columns else ()
    shrunk = {span.start for term, span in placed if isinstance(term, Category) and term.shrunk}
    found = []
    for source, codes in zip(sample.sources, sample.values, strict=True):
        if source.is_category and source.start in shrunk:
            errors = np.array([residuals + beta[source.start + codes.astype(np.intp)], sample.errors])
            errors -= np.median(errors, axis=1, keepdims=True)
            cap = 3 * np.quantile(np.abs(errors[0]), 0.9) or 1.0  # wild rows would drown the difference
            wider, narrower = np.average((errors / cap).clip(-1, 1) ** 2, axis=1, weights=sample.w)
            found.append(Unseen(source, float(cap * np.sqrt(max(wider - narrower, EPS)))))
    return tuple(found)
