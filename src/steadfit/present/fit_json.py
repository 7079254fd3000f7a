"""A linear fit as the object that `steadfit fit --json` prints. What is not known is null."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.uncertainty import Unavailable
from steadfit.models.linear import Fit
from steadfit.models.linear_state import loss_state, plain
from steadfit.present.fit_text import cautions


def fit_json(fit: Fit, kind: str, level: float) -> dict[str, Any]:
    def by_name(values: Floats) -> dict[str, float | None]:
        return dict(zip(fit.names, map(plain, values[1:]), strict=True))

    notes, method = cautions(fit), None
    stderr = p_values = lower = upper = np.full(len(fit.beta), np.nan)
    try:
        errors = fit.errors(kind)
        stderr, p_values, method = errors.stderr, errors.p_values, errors.method
        lower, upper = errors.interval(level)
    except Unavailable as reason:
        notes.append(str(reason))
    intervals = [
        [low, high] if np.isfinite([low, high]).all() else None
        for low, high in zip(lower, upper, strict=True)
    ]
    settings = loss_state(fit.loss)
    return {
        "target": fit.encoding.target,
        "loss": settings.pop("kind"),
        **settings,
        "intercept": plain(fit.intercept),
        "coef": by_name(fit.beta),
        "errors": method,
        "intercept_stderr": plain(stderr[0]),
        "stderr": by_name(stderr),
        "intercept_p_value": plain(p_values[0]),
        "p_value": by_name(p_values),
        "level": level,
        "intercept_interval": intervals[0],
        "interval": dict(zip(fit.names, intervals[1:], strict=True)),
        "objective": plain(fit.objective),
        "r2": plain(fit.r2) if np.isfinite(fit.beta).all() else None,
        "converged": fit.converged,
        "status": fit.status.value,
        "message": fit.message,
        "n_rows": fit.n_rows,
        "n_dropped": fit.n_dropped,
        "aliased": list(fit.aliased),
        "notes": notes,
    }


def quantiles_json(fits: Sequence[Fit], kind: str, level: float) -> dict[str, Any]:
    each = [fit_json(fit, kind, level) for fit in fits]
    return {
        "fits": each,
        "converged": all(fit.converged for fit in fits),
        "n_rows": fits[0].n_rows,
        "n_dropped": fits[0].n_dropped,
        "notes": list(dict.fromkeys(note for one in each for note in one["notes"])),
    }
