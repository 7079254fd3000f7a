"""`steadfit fit`."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadfit.cli._options import (
    AsJson,
    Plots,
    Save,
    Time,
    flag,
    option,
    parameter,
    with_dataset,
    with_options,
)
from steadfit.cli._results import deliver, losses, numbers
from steadfit.core.errors import UsageError
from steadfit.core.files import check_output
from steadfit.core.settings import one_of

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset
    from steadfit.solvers import Solver


SETTINGS = [  # of the solvers
    parameter("step", float, "S", "gd, sgd: the step size. Default: chosen."),
    parameter("iterations", int, "N", "gd, sgd: steps to take. Default: enough."),
    parameter("start", str, "B0,B1", "gd, sgd: the first intercept and coefficients."),
    parameter("momentum", float, "M", "gd, sgd: the share of a move that is kept."),
    parameter("tolerance", float, "E", "gd, sgd: of the optimality check."),
    parameter("scale", bool, None, "gd, sgd: whether to standardise columns.", "--scale/--no-scale"),
    parameter("epochs", int, "N", "sgd: passes over the rows."),
    parameter("batch_size", int, "N", "sgd: rows in a batch."),
    parameter("seed", int, "N", "sgd: for drawing batches."),
    parameter("ranges", str, "LO:HI,LO:HI", "grid: for the intercept and each column."),
    parameter("spacing", float, "D", "grid: the distance between values."),
    parameter("points", int, "N", "grid: values to try in each range."),
    parameter("zoom", int, "N", "grid: finer grids to lay round the best point."),
    parameter("verbose", bool, None, "Print each step on standard error."),
]


@with_dataset
@with_options("settings", SETTINGS)
def command(
    dataset: "Dataset",
    settings: dict[str, Any],
    loss: Annotated[str | None, option("NAME", "mse (the default), mae, huber, mm or quantile.")] = None,
    tau: Annotated[list[str] | None, option("T", "The quantile to fit, or several: 0.1,0.5,0.9.")] = None,
    delta: Annotated[float | None, option("D", "Fix Huber's delta, in the target's units.")] = None,
    penalty: Annotated[str | None, option("NAME", "ridge, lasso or elasticnet.")] = None,
    strength: Annotated[float | None, option("S", "The penalty's. Default: by cross-validation.")] = None,
    l1_share: Annotated[float | None, option("F", "elasticnet: the lasso's share. Default: 0.5.")] = None,
    intercept: Annotated[bool, typer.Option(help="Whether to fit an intercept.")] = True,
    absorb: Annotated[str | None, option("A,B", "Take out these columns' effects, unlisted.")] = None,
    groups: Annotated[str | None, option("A,B", "Cluster errors on these.", "--cluster", "--groups")] = None,
    time: Time = None,
    blanks: Annotated[str | None, option("fill|drop", "Default: drop up to a fifth of the rows.")] = None,
    errors: Annotated[str, option("KIND", "robust (the default), classical, HC1, CR1, HAC...")] = "robust",
    level: Annotated[float, option("P", "The level of confidence intervals. Default: 0.95.")] = 0.95,
    save: Save = None,
    plots: Plots = None,
    as_json: AsJson = False,
    solver: Annotated[str | None, option("gd|sgd|grid", "Iterate or search, not solve exactly.")] = None,
) -> None:
    """Fit a linear model and print its coefficients, with standard errors."""
    import steadfit as sf
    from steadfit.inference.uncertainty import ERROR_KINDS, tail

    one_of("errors", errors, ERROR_KINDS)
    tail(level)
    aims = losses(loss, sorted({t for text in tau or [] for t in numbers("tau", text)}), delta)
    options: dict[str, Any] = {
        "solver": _solver(solver, settings),
        "penalty": _penalty(penalty, strength, l1_share),
    }
    if save is not None:
        check_output(save, dataset.sources)

    model: Any
    with redirect_stdout(sys.stderr):
        if len(aims) == 1:
            model = sf.fit(dataset, loss=aims[0], intercept=intercept, **options)
        else:
            model = sf.quantiles(dataset, taus=aims, intercept=intercept, **options)
    on_grid = any(fit.status is sf.Status.ON_GRID for fit in getattr(model, "fits", [model]))
    is_unchecked = on_grid and "zoom" not in settings
    advice = " A grid alone is never checked for optimality: add --zoom 40." if is_unchecked else ""
    deliver(model, save, plots, as_json, errors, level, advice)


def _penalty(name: str | None, strength: float | None, l1_share: float | None) -> Any:
    from steadfit.losses import ElasticNet, as_penalty

    penalty: Any = as_penalty(name)
    if strength is not None and penalty is None:
        raise UsageError("--strength needs a --penalty: ridge, lasso or elasticnet.")
    if l1_share is not None and type(penalty) is not ElasticNet:
        raise UsageError("--l1-share is for --penalty elasticnet.")
    given = {"strength": strength, "l1_share": l1_share}
    return penalty and replace(penalty, **{key: value for key, value in given.items() if value is not None})


def _solver(name: str | None, settings: dict[str, Any]) -> "Solver | None":
    from steadfit.solvers import NAMED, as_solver

    solver: Any = as_solver(name)
    for key in settings:
        if not hasattr(solver, key):
            users = [short for short, kind in NAMED.items() if hasattr(kind(), key)]
            raise UsageError(f"{flag(key)} is for --solver {' or '.join(users)}.")
    if "start" in settings:
        settings["start"] = numbers("start", settings["start"])
    if "ranges" in settings:
        settings["ranges"] = [numbers("ranges", pair, ":") for pair in settings["ranges"].split(",")]
    return None if solver is None else replace(solver, **settings)
