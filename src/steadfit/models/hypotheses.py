"""What `fit.test` is asked, as combinations of the coefficients, and its answer."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.wording import general, number, printable, quote, shortened
from steadfit.data.encoding import Encoding
from steadfit.inference import Errors
from steadfit.tables.names import Names
from steadfit.terms import Category
from steadfit.text.fit import INTERCEPT
from steadfit.text.terms import p_value_text

SIGNS = re.compile(r"\s*(=+)?\s*([-+])?\s*")
NUMBER = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*?\s*")


@dataclass(frozen=True, repr=False)
class Test:
    """An F test. Of a single contrast it also holds the estimate, with its 95% interval."""

    __test__ = False  # pytest would take it for a class of tests

    hypothesis: str
    statistic: float
    df: float
    denominator_df: float
    p_value: float
    estimate: float | None = None
    stderr: float | None = None
    interval: tuple[float, float] | None = None

    def __repr__(self) -> str:
        dfs = "; ".join(map(number, (self.df, self.denominator_df)))
        figures = f"F({dfs}) = {number(self.statistic)}, p-value {p_value_text(self.p_value)}"
        if self.estimate is not None and self.interval:
            low, high = map(general, self.interval)
            figures = f"estimate {general(self.estimate)} (95% interval {low} to {high}); {figures}"
        return printable(f"{self.hypothesis}: {figures}")


def test(what: Any, errors: Errors, encoding: Encoding, freedom: Sequence[float]) -> Test:
    """`freedom` holds each term's effective degrees of freedom, if some are penalised."""
    if terms := _terms_named(what, encoding):
        return test_terms(terms, errors, encoding, freedom)
    is_list = isinstance(what, list | tuple) and all(isinstance(each, str | Mapping) for each in what)
    several = what if is_list else [what]
    matrices, values = zip(*(_contrast(each, encoding) for each in several or [[]]), strict=True)
    matrix, said = np.vstack(matrices), shortened(what if isinstance(what, str) else "The contrast is 0")
    if len(matrix) > 1:
        if any(values):
            raise UsageError("Contrasts that are tested together must each be set against 0.")
        return Test("The contrasts are all 0", **errors.test(matrix, reported=True)._asdict())
    errors.test(matrix, reported=True)  # says why, if the rows cannot tell
    found = errors.combine(matrix, reported=True)
    shifted = replace(found, beta=found.beta - values[0])
    (low,), (high,) = found.interval()
    figures = shifted.t[0] ** 2, 1, found.dfs[0], shifted.p_values[0], found.beta[0], found.stderr[0]
    statistic, df, denominator_df, p_value, estimate, stderr = map(float, figures)
    return Test(said, statistic, df, denominator_df, p_value, estimate, stderr, (float(low), float(high)))


def test_terms(terms: list[int], errors: Errors, encoding: Encoding, freedom: Sequence[float]) -> Test:
    for term in (encoding.terms[k] for k in terms):
        if term.absorbed:
            raise UsageError(f"{quote(term.name)} is absorbed, so it has no test. Write it as a category.")
    columns = np.concatenate([np.arange(encoding.spans[k].start, encoding.spans[k].stop) for k in terms])
    is_penalised = bool(freedom) and any(encoding.terms[k].penalties for k in terms)
    joint = errors.test(columns, rank=sum(freedom[k] for k in terms) if is_penalised else None)
    names = " and ".join(encoding.terms[k].name for k in terms)
    return Test(f"No effect of {shortened(names)}", **joint._asdict())


def _terms_named(what: Any, encoding: Encoding) -> list[int]:
    """A term goes by its text. A column that is no term by itself stands for all the terms that use it."""
    if isinstance(what, list | tuple):
        each = [_terms_named(item, encoding) if isinstance(item, str) else [] for item in what]
        return sorted({k for terms in each for k in terms}) if all(each) else []
    if not isinstance(what, str):
        return []
    listed, wanted = list(enumerate(encoding.terms)), _bare(what)
    named = [k for k, term in listed if wanted in (_bare(term.label), _bare(term.name))]
    return named or [k for k, term in listed if any(wanted == _bare(field.name) for field in term.fields)]


def _bare(text: str) -> str:
    return re.sub(r"^C\(([^(),]*)\)$", r"\1", re.sub(r"[\s`]", "", text))


def _contrast(what: Any, encoding: Encoding) -> tuple[Floats, float]:
    """Rows of weights on the intercept and the coefficients, and the value that they are set against."""
    size = 1 + len(encoding.names)
    if not isinstance(what, str | Mapping):
        try:
            matrix = np.atleast_2d(np.asarray(what, np.float64))
        except (TypeError, ValueError):
            matrix = np.empty((0, 0))
        if matrix.ndim > 2 or matrix.shape[1] not in (size - 1, size) or not np.isfinite(matrix).all():
            raise UsageError(
                f"Test a term, a contrast such as 'a - b', or weights on the {size - 1:,} coefficients."
            )
        return np.pad(matrix, ((0, 0), (size - matrix.shape[1], 0))), 0.0

    # A baseline has the effect 0, so its weight goes to a last entry that is cut off.
    variables = (term.variables[0] for term in encoding.terms if isinstance(term, Category))
    places = {f"{variable.name}={variable.levels[0]}": size for variable in variables}
    places |= {name: j for j, name in enumerate([INTERCEPT, *encoding.names])}
    weights, value = _parse(what, places) if isinstance(what, str) else (list(what.items()), 0.0)
    row = np.zeros(size + 1)
    for name, weight in weights:
        if name not in places:
            known = Names(
                [*dict.fromkeys([*(term.name for term in encoding.terms), *encoding.names])], "term"
            )
            raise UsageError(
                f"The model has no term or coefficient {quote(str(name))}.{known.advice(str(name))}"
            )
        row[places[name]] += weight
    return row[None, :-1], value


def _parse(text: str, names: Collection[str]) -> tuple[list[tuple[str, float]], float]:
    """Such as "zone=b - 2 * zone=c = 1". Names may hold any character, so the longest that fits is taken."""

    def leading_name() -> str:
        return max((name for name in names if rest.startswith(name)), key=len, default="")

    weights, value, side, rest = list[tuple[str, float]](), 0.0, 1.0, text.strip()
    while rest:
        signs = SIGNS.match(rest)
        assert signs is not None
        if rest != text.strip() and not any(signs.groups()):
            return [(text, 1.0)], 0.0
        side = -1.0 if signs[1] else side
        weight, rest = -side if signs[2] == "-" else side, rest[signs.end() :]
        if not leading_name() and (factor := NUMBER.match(rest)):
            weight, rest = weight * float(factor[1]), rest[factor.end() :]
            if not leading_name():
                value -= weight
                continue
        weights.append((name := leading_name() or rest, weight))
        rest = rest[len(name) :]
    return weights or [(text, 1.0)], value
