"""Linear fits as the object that `steadfit fit --json` prints. What is not known is NaN, printed as null."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses import registered_name, settings_of
from steadfit.models.linear import Fit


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
    notes, errors, method = text.cautions, text.errors, None
    stderr = p_values = lower = upper = np.full(len(fit.beta), np.nan)
    if isinstance(errors, str):
        notes.append(errors)
    else:
        stderr, p_values, method = errors.stderr, errors.p_values, errors.method
        lower, upper = errors.interval(level)
    intervals = [ends.tolist() if np.isfinite(ends).all() else None for ends in np.transpose([lower, upper])]
    return {
        "target": fit.encoding.target,
        "loss": registered_name(fit.loss),
        **settings_of(fit.loss),
        "intercept": fit.intercept,
        "coef": by_name(fit.beta),
        "errors": method,
        "intercept_stderr": stderr[0],
        "stderr": by_name(stderr),
        "intercept_p_value": p_values[0],
        "p_value": by_name(p_values),
        "level": level,
        "intercept_interval": intervals[0],
        "interval": dict(zip(fit.names, intervals[1:], strict=True)),
        "objective": fit.objective,
        "r2": text.goodness and text.goodness.r2,
        "converged": fit.converged,
        "status": fit.status.value,
        "message": fit.message,
        "n_rows": fit.n_rows,
        "n_dropped": fit.n_dropped,
        "aliased": list(fit.aliased),
        "notes": notes,
    }
