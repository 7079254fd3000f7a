"""Linear fits as the object that `steadfit fit --json` prints. What is not known is NaN, printed as null."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses import PENALTIES, AnyPenalty, registered_name, settings_of
from steadfit.models.linear import Fit
from steadfit.text.terms import TermLine


def model_json(fits: Sequence[Fit], kind: str, level: float) -> dict[str, Any]:
    """One fit, or those of several quantiles."""
    each = [_fit_json(fit, kind, level) for fit in fits]
    if len(each) == 1:
        return each[0]
    return {
        "fits": each,
        "converged": all(fit.converged for fit in fits),
        "n_rows": fits[0].n_rows,
        "n_dropped": fits[0].n_dropped,
        "notes": list(dict.fromkeys(note for one in each for note in one["notes"])),
    }


def _fit_json(fit: Fit, kind: str, level: float) -> dict[str, Any]:
    def by_name(values: Floats) -> dict[str, float]:
        return dict(zip(fit.names, values[1:].tolist(), strict=True))

    text = fit.text(kind)
    notes, errors = text.cautions, text.errors
    stderr, lower, upper, p_values = text.uncertainty(level)
    notes += [errors] if isinstance(errors, str) else []
    intervals = [ends.tolist() if np.isfinite(ends).all() else None for ends in np.transpose([lower, upper])]
    return {
        "target": fit.encoding.target,
        "formula": fit.formula,
        "loss": registered_name(fit.loss),
        **settings_of(fit.loss),
        "penalty": fit.penalty and _penalty_json(fit.penalty),
        "intercept": fit.intercept,
        "coef": by_name(fit.beta),
        "errors": None if isinstance(errors, str) else errors.method,
        "intercept_stderr": stderr[0],
        "stderr": by_name(stderr),
        "intercept_p_value": p_values[0],
        "p_value": by_name(p_values),
        "level": level,
        "intercept_interval": intervals[0],
        "interval": dict(zip(fit.names, intervals[1:], strict=True)),
        "no_interval": {name: why for name, why in zip(fit.names, text.gaps[1:], strict=True) if why},
        "terms": list(map(_term_json, text.terms)),
        "choices": list(fit.choices),
        "objective": fit.objective,
        "r2": text.goodness and text.goodness.r2,
        "within_r2": text.goodness and text.goodness.within_r2,
        "pseudo_r2": text.goodness and text.goodness.pseudo_r2,
        "share_below": text.goodness and text.goodness.share_below,
        "converged": fit.converged,
        "status": fit.status.value,
        "message": fit.message,
        "n_rows": fit.n_rows,
        "n_dropped": fit.n_dropped,
        "aliased": list(fit.aliased),
        "notes": notes,
    }


def _penalty_json(penalty: AnyPenalty) -> dict[str, Any]:
    name = next(name for name, kind in PENALTIES.items() if type(penalty) is kind)
    return {"name": name, "strength": penalty.strength, "l1_share": penalty.l1_share}


def _term_json(line: TermLine) -> dict[str, Any]:
    return {"term": line.term.name, "effect": line.size, "df": line.df, "p_value": line.p_value}
