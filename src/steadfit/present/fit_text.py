"""A linear fit as plain text."""

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.wording import printable
from steadfit.inference.uncertainty import Errors, Unavailable, check_kind, tail
from steadfit.losses import Huber
from steadfit.models.linear import Fit
from steadfit.text.plain import aligned

REPR_TERMS = 6


def fit_summary(fit: Fit, kind: str = "robust", level: float = 0.95) -> str:
    check_kind(kind)
    tail(level)
    try:
        errors = fit.errors(kind)
        footer = f"Standard errors: {errors.method}; degrees of freedom: {errors.df:,}."
    except Unavailable as reason:
        errors, footer = None, str(reason)
    rows = f"{fit.n_rows:,} row{'s' * (fit.n_rows != 1)}"
    dropped = f" ({fit.n_dropped:,} left out)" if fit.n_dropped else ""
    title = f"{_loss(fit)} fit of {fit.encoding.target} on {rows}{dropped}"
    status = f"{fit.status.capitalize()}. {fit.message}".strip()
    lines = [_figures(fit), footer, status, *cautions(fit)]
    return f"{printable(title)}\n\n{_coefficients(fit, errors, level)}\n\n" + "\n".join(map(printable, lines))


def cautions(fit: Fit) -> list[str]:
    """What the user should know before trusting the coefficients."""
    found = []
    if fit.aliased:
        more = f" and {len(fit.aliased) - 20:,} more" if len(fit.aliased) > 20 else ""
        found.append(
            f"Aliased, so given the coefficient 0: {', '.join(fit.aliased[:20])}{more}. "
            "Such a column is constant, or follows from the columns before it."
        )
    if np.isfinite(fit.beta).all() and fit.goodness.caution:
        found.append(fit.goodness.caution)
    return found


def fit_repr(fit: Fit) -> str:
    terms = [f"{fit.intercept:.6g}"] * fit.has_intercept
    terms += [f"{value:.6g} {name}" for value, name in zip(fit.coef[:REPR_TERMS], fit.names, strict=False)]
    if len(fit.coef) > REPR_TERMS:
        terms.append(f"{len(fit.coef) - REPR_TERMS:,} more terms")
    formula = "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])
    equation = f"{fit.encoding.target} = {terms[0] if terms else 0}{formula}"
    return printable(f"<Fit {equation}; {_loss(fit)}, {fit.n_rows:,} rows, {fit.status}>")


def _loss(fit: Fit) -> str:
    if isinstance(fit.loss, Huber) and fit.loss.delta is not None:
        return f"{fit.loss.name} (delta {fit.loss.delta:.4g})"
    return str(fit.loss.name)


def _figures(fit: Fit) -> str:
    figures = {"Objective": fit.objective}
    if np.isfinite(fit.beta).all():
        figures |= {"RMSE": fit.goodness.rmse, "R²" if fit.has_intercept else "R² about zero": fit.r2}
        if fit.loss.exact_form == "squared":
            figures["adjusted R²"] = fit.goodness.adjusted_r2
    return ", ".join(f"{name} {_number(value) or 'undefined'}" for name, value in figures.items()) + "."


def _coefficients(fit: Fit, errors: Errors | None, level: float) -> str:
    columns = {"": ["(intercept)", *fit.names], "coefficient": [f"{value:.7g}" for value in fit.beta]}
    if errors is not None:
        lower, upper = errors.interval(level)
        aliased = set(fit.aliased)
        columns["std. error"] = [
            "aliased" if name in aliased and np.isnan(error) else _number(error, 4)
            for name, error in zip(columns[""], errors.stderr, strict=True)
        ]
        columns[f"{100 * level:g}% from"], columns["to"] = _numbers(lower), _numbers(upper)
        columns["p-value"] = ["<1e-16" if p < 1e-16 else _number(p, 2) for p in errors.p_values]
    rows = list(zip(*columns.values(), strict=True))
    return aligned([list(columns), *rows[not fit.has_intercept :]])


def _numbers(values: Floats) -> list[str]:
    return [_number(value) for value in values]


def _number(value: float, digits: int = 6) -> str:
    return "" if np.isnan(value) else f"{value:.{digits}g}"
