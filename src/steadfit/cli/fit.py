"""`steadfit fit`."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import steadfit as sf
from steadfit.cli._options import JSON, PLOTS, SAVE, TIME, flag, option, read, switch, table_command
from steadfit.cli._results import deliver, losses, numbers
from steadfit.core.errors import UsageError
from steadfit.core.files import check_output
from steadfit.core.settings import one_of

if TYPE_CHECKING:
    from steadfit.solvers import Solver


SETTINGS = {  # of the solvers
    "step": option("--step", "S", "gd, sgd: the step size. Default: chosen.", type=float),
    "iterations": option("--iterations", "N", "gd, sgd: steps to take. Default: enough.", type=int),
    "start": option("--start", "B0,B1", "gd, sgd: the first intercept and coefficients."),
    "momentum": option("--momentum", "M", "gd, sgd: the share of a move that is kept.", type=float),
    "tolerance": option("--tolerance", "E", "gd, sgd: of the optimality check.", type=float),
    "scale": switch("--scale/--no-scale", "gd, sgd: whether to standardise columns."),
    "epochs": option("--epochs", "N", "sgd: passes over the rows.", type=int),
    "batch_size": option("--batch-size", "N", "sgd: rows in a batch.", type=int),
    "seed": option("--seed", "N", "sgd: for drawing batches.", type=int),
    "ranges": option("--ranges", "LO:HI,LO:HI", "grid: for the intercept and each column."),
    "spacing": option("--spacing", "D", "grid: the distance between values.", type=float),
    "points": option("--points", "N", "grid: values to try in each range.", type=int),
    "zoom": option("--zoom", "N", "grid: finer grids to lay round the best point.", type=int),
    "verbose": switch("--verbose", "Print each step on standard error."),
}


@table_command(
    option("--loss", "NAME", "mse (the default), mae, huber, mm or quantile."),
    option("--tau", "T", "The quantile to fit, or several: 0.1,0.5,0.9.", (), multiple=True),
    option("--delta", "D", "Fix Huber's delta, in the target's units.", type=float),
    option("--penalty", "NAME", "ridge, lasso or elasticnet."),
    option("--strength", "S", "The penalty's. Default: by cross-validation.", type=float),
    option("--l1-share", "F", "elasticnet: the lasso's share. Default: 0.5.", type=float),
    switch("--intercept/--no-intercept", "Whether to fit an intercept. Default: yes.", True),
    option("--absorb", "A,B", "Take out these columns' effects, unlisted."),
    option("--cluster --groups", "A,B", "Cluster errors on these."),
    TIME,
    option("--blanks", "fill|drop", "Default: drop up to a fifth of the rows."),
    option("--errors", "KIND", "robust (the default), classical, HC1, CR1, HAC..."),
    option("--level", "P", "The level of confidence intervals. Default: 0.95.", 0.95),
    *(SAVE, PLOTS, JSON),
    option("--solver", "gd|sgd|grid", "Iterate or search, not solve exactly."),
    *SETTINGS.values(),
)
def command(
    errors: str | None, level: float, save: str | None, plots: str | None, as_json: bool, **given: Any
) -> None:
    """Fit a linear model and print its coefficients, with standard errors."""
    from steadfit.inference.uncertainty import ERROR_KINDS, tail

    kind = one_of("errors", "robust" if errors is None else errors, ERROR_KINDS)
    tail(level)
    taus = sorted({tau for text in given.pop("tau") for tau in numbers("tau", text)})
    aims = losses(given.pop("loss"), taus, given.pop("delta"))
    settings = {name: value for name in SETTINGS if (value := given.pop(name)) is not None}
    options: dict[str, Any] = {
        "solver": _solver(given.pop("solver"), settings),
        "penalty": _penalty(given.pop("penalty"), given.pop("strength"), given.pop("l1_share")),
        "intercept": given["intercept"],
    }
    dataset = read(**given)
    if save is not None:
        check_output(save, dataset.sources)

    model: Any
    with redirect_stdout(sys.stderr):
        if len(aims) == 1:
            model = sf.fit(dataset, loss=aims[0], **options)
        else:
            model = sf.quantiles(dataset, taus=aims, **options)
    fits = getattr(model, "fits", [model])
    for fit in fits if errors else ():
        fit.errors_or_reason(kind, insist=True)
    on_grid = any(fit.status is sf.Status.ON_GRID for fit in fits)
    is_unchecked = on_grid and "zoom" not in settings
    advice = " A grid alone is never checked for optimality: add --zoom 40." if is_unchecked else ""
    deliver(model, save, plots, as_json, kind, level, advice)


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
    from steadfit.solvers import as_solver, named_solvers

    solver: Any = as_solver(name)
    for key in settings:
        if not hasattr(solver, key):
            users = [short for short, kind in named_solvers().items() if hasattr(kind(), key)]
            raise UsageError(f"{flag(key)} is for --solver {' or '.join(users)}.")
    if "start" in settings:
        settings["start"] = numbers("start", settings["start"])
    if "ranges" in settings:
        settings["ranges"] = [numbers("ranges", pair, ":") for pair in settings["ranges"].split(",")]
    return None if solver is None else replace(solver, **settings)
