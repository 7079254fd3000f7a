"""Another baseline, where a wild target in the first level would cost the predictions their digits."""

from collections.abc import Sequence
from dataclasses import replace

from steadfit.data.dataset import Dataset
from steadfit.models.linear import Fit
from steadfit.solvers.refit import CANCELLING
from steadfit.terms import Category, Variable


def with_tame_baselines(fits: Sequence[Fit]) -> Dataset | None:
    """The fits' rows with the commonest level in place of each wild baseline. None if there is none."""
    fit = next((each for each in fits if each.message == CANCELLING), None)
    if fit is None or fit.dataset is None:
        return None
    encoding, shares, beta = fit.encoding, fit.training.moments.mean, abs(fit.solution.beta)
    bases = {
        term.variables[0].name: term.levels[shares[span].argmax()]
        for term, span in zip(encoding.columns, encoding.spans, strict=False)
        # Against a wild baseline, the effects of the other levels are as large as the intercept.
        if isinstance(term, Category)
        and term.baseline
        and beta[1:][span][shares[span].argmax()] > beta[0] / 2
    }

    def rebased(variable: Variable) -> Variable:
        return replace(variable, base=variable.base or bases.get(variable.name, ""))

    terms = tuple(term.with_variables(rebased) for term in encoding.columns)
    return None if terms == encoding.columns else fit.dataset.encoded(encoding.with_terms(terms), learn=False)
