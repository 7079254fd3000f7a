"""From a Dataset to the Problem that suits a model and its solver.

Rows hold powers about a centre, while users give and get coefficients on the raw powers.
"""

from dataclasses import replace

import numpy as np

from steadfit.core.errors import DataError
from steadfit.core.wording import listing, quote
from steadfit.data.dataset import Dataset
from steadfit.data.encoding import Encoding
from steadfit.inference.estimability import precedence
from steadfit.solvers import Problem, Solver
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.problem.conjugate import WIDE


def problem_of(dataset: Dataset, intercept: bool = True) -> Problem:
    """A formula can take the intercept out too."""
    return Problem(dataset.rows, intercept and dataset.encoding.intercept)


def suited(dataset: Dataset, problem: Problem, solver: Solver | None = None) -> tuple[Dataset, Problem]:
    """The same rows, with their powers built for this model and solver. As a rule they already are."""
    problem = _in_order(problem, dataset.encoding)
    if not dataset.encoding.centred:
        return dataset, problem
    dataset, problem = _rebuilt(dataset, problem, has_intercept=bool(problem.intercept))
    if not (_needs_raw_powers(solver) or _skips_a_power(dataset.encoding, problem)):
        return dataset, problem
    raw_dataset, raw = _rebuilt(dataset, problem, centre=0.0)
    if len(raw.aliased) <= len(problem.aliased):
        return raw_dataset, raw
    if solver and _needs_raw_powers(solver):
        names = listing([quote(term.field.name) for term, _ in dataset.encoding.centred])
        raise DataError(
            f"With these settings {solver.name} works on the raw powers of {names}, which lie too far from 0 "
            "to be told apart. Leave the solver out, or subtract a typical value from the column."
        )
    return dataset, problem


def for_penalty(dataset: Dataset, problem: Problem) -> tuple[Dataset, Problem]:
    """The same rows with the columns that a penalty is on: every level, and powers as they are reported."""
    return _encoded(dataset, problem, dataset.encoding.with_all_levels().with_powers(centre=0.0))


def with_centred_start(solver: Solver | None, encoding: Encoding, has_intercept: bool) -> Solver | None:
    if solver is None or encoding.restatement is None:
        return solver
    from steadfit.solvers.iterative.descent import Descent

    if not isinstance(solver, Descent) or solver.start is None:
        return solver
    first = int(not has_intercept)
    start = np.append(np.zeros(first), solver.start)
    if len(start) == 1 + len(encoding.names):  # the solver refuses any other
        indices, matrix = encoding.restatement
        start[indices] = np.linalg.solve(matrix, start[indices])
    return replace(solver, start=start[first:].tolist())


def _in_order(problem: Problem, encoding: Encoding) -> Problem:
    """With any effects absorbed, and an order that decides which of collinear columns is aliased."""
    if encoding.absorbed and not isinstance(problem, Panel):
        problem = Panel(problem.rows, [term.width for term in encoding.absorbed])
    elif encoding.n_columns < WIDE and not (encoding.penalised_columns or problem.has_aliases):
        return problem  # of wider rows, asking for aliases might cost passes that the solver does not need
    order = precedence(problem, encoding)
    return problem.ordered(order) if (np.diff(order) < 0).any() else problem


def _needs_raw_powers(solver: Solver | None) -> bool:
    """Whether its settings speak of the coefficients' own axes, which no restatement would keep."""
    has_axes = any(getattr(solver, setting, None) is not None for setting in ("ranges", "spacing"))
    return has_axes or getattr(solver, "scale", None) is False


def _skips_a_power(encoding: Encoding, problem: Problem) -> bool:
    """Whether a power is aliased below one that is not. Restated, its coefficient would not be 0."""
    aliased = set(problem.aliased)
    return any(
        j in aliased and j + 1 not in aliased
        for _, span in encoding.centred
        for j in range(span.start, span.stop - 1)
    )


def _rebuilt(dataset: Dataset, problem: Problem, **changes: object) -> tuple[Dataset, Problem]:
    return _encoded(dataset, problem, dataset.encoding.with_powers(**changes))


def _encoded(dataset: Dataset, problem: Problem, encoding: Encoding) -> tuple[Dataset, Problem]:
    if encoding is dataset.encoding:
        return dataset, problem
    dataset = replace(dataset, rows=problem.rows).encoded(encoding, learn=False)
    return dataset, problem.on(dataset.rows)
