"""`sf.fit`: from a table and settings to a Fit."""

from dataclasses import replace
from typing import Any

from steadfit import inference
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.inference import SHRUNK
from steadfit.losses import AnyPenalty, Loss, as_loss, as_penalty
from steadfit.models.baselines import with_tame_baselines
from steadfit.models.figures import LiveFigures
from steadfit.models.linear import Fit
from steadfit.models.preparing import for_penalty, problem_of, suited, with_centred_start
from steadfit.solvers import Problem, Solver, as_solver, solve
from steadfit.solvers.absorbed import Panel


def fit(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    loss: str | Loss = "mse",
    penalty: str | AnyPenalty | None = None,
    solver: Solver | str | None = None,
    weights: Any = None,
    intercept: bool = True,
    **reading: Any,
) -> Fit:
    """Fit a linear model to arrays `(X, y)`, or to a file or frame and the name of its target column.

    X may be a SciPy sparse matrix. `loss` is "mse", "mae", "huber", "mm" or a `Loss`. Without a `solver`
    the fit is exact; "gd", "sgd" and "grid" stand for those solvers with no settings.
    `penalty` is "ridge", "lasso" or "elasticnet", whose strength is tuned, or such as `sf.Lasso(0.1)`.
    Weights are relative: only their ratios matter.
    """
    loss, penalty, solver = as_loss(loss), as_penalty(penalty), as_solver(solver)
    dataset = as_dataset(
        data, target, features=features, weights=weights, intercept=intercept, caller=fit, **reading
    )
    found = fit_problem(dataset, problem_of(dataset, intercept), loss, solver, penalty)
    if rebased := with_tame_baselines([found]):
        return fit_problem(rebased, problem_of(rebased, intercept), loss, solver, penalty)
    return found


def fit_problem(
    dataset: Dataset,
    problem: Problem,
    loss: Loss,
    solver: Solver | None = None,
    penalty: AnyPenalty | None = None,
) -> Fit:
    """`fit` for callers that share one Problem, and so its first pass, among several fits."""
    dataset, problem = for_penalty(dataset, problem) if penalty else suited(dataset, problem, solver)
    encoding, path = dataset.encoding, None
    if panel := problem if isinstance(problem, Panel) else None:
        problem = panel.problem_for(loss, encoding.penalised_columns)
    if penalty:
        from steadfit.solvers.penalised import fit_penalised

        problem, solution, penalty, path, rank, freedom = fit_penalised(
            problem, encoding, loss, penalty, solver
        )
    else:
        problem, freedom = _smoothed(problem, encoding, loss)
        solution = solve(problem, loss, with_centred_start(solver, encoding, problem.intercept))
    has_intercept = bool((panel or problem).intercept)
    if panel:
        problem, solution = panel.solved(problem, solution)
    if not penalty:
        is_smooth = freedom and not panel
        rank = round(sum(freedom)) + has_intercept if is_smooth else inference.rank_of(problem, solution)
    if freedom:
        encoding = encoding.for_forecasts(solution.beta[1:], "time" in dataset.roles)
    solution.beta.setflags(write=False)
    return Fit(
        solution=solution,
        encoding=encoding,
        n_rows=problem.moments.n,
        rank=min(rank, problem.moments.n),
        has_intercept=has_intercept,
        aliased=tuple(encoding.names[j] for j in inference.aliased_columns(problem, solution)),
        n_dropped=dataset.n_dropped,
        figures=LiveFigures(problem, solution, encoding, SHRUNK if penalty else ""),
        solver=solver,
        dataset=dataset,
        penalty=penalty,
        path=path,
        freedom=freedom,
        units=inference.units(problem, solution, encoding),
        n_observations=round(problem.moments.count) if "count" in dataset.roles else 0,
    )


def on_fewer_rows(whole: Fit, dataset: Dataset) -> Fit:
    """The fit to most of its own rows. It keeps its loss's scale and the strengths of its curves."""
    problem = whole.training.on(dataset.rows)
    problem = problem.penalised(problem.penalty, problem.curvature, whole.solution.beta)
    solution = solve(problem, whole.loss)
    figures = LiveFigures(problem, solution, whole.encoding, "")
    return replace(whole, solution=solution, figures=figures, dataset=dataset, n_rows=problem.moments.n)


def _smoothed(problem: Problem, encoding: Encoding, loss: Loss) -> tuple[Problem, tuple[float, ...]]:
    """With the penalties of its curves and shrunk levels, and then each term's effective degrees."""
    if not encoding.has_penalties:
        return problem, ()
    from steadfit.solvers.strengths import choose_strengths

    listed = slice(len(encoding.terms) - len(encoding.absorbed))
    problem, freedom = choose_strengths(problem, loss, encoding.terms[listed], encoding.spans[listed])
    return problem, freedom + (0.0,) * len(encoding.absorbed)
