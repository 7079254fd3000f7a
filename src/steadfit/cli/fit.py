"""`steadfit fit`."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadfit.cli._console import remark, show_json
from steadfit.cli._options import AsJson, Plots, draw, flag, option, with_dataset
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import check_output

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset
    from steadfit.solvers import Solver


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[str | None, option("NAME", "mse (the default), mae, huber, mm or quantile.")] = None,
    tau: Annotated[list[str] | None, option("T", "The quantile to fit, or several: 0.1,0.5,0.9.")] = None,
    delta: Annotated[float | None, option("D", "Fix Huber's delta, in the target's units.")] = None,
    intercept: Annotated[bool, typer.Option(help="Whether to fit an intercept.")] = True,
    errors: Annotated[str, option("robust|classical", "Standard errors. Default: robust.")] = "robust",
    level: Annotated[float, option("P", "The level of confidence intervals. Default: 0.95.")] = 0.95,
    save: Annotated[str | None, option("MODEL.json", "Save the model, for `steadfit predict`.")] = None,
    plots: Plots = None,
    as_json: AsJson = False,
    solver: Annotated[str | None, option("gd|sgd|grid", "Iterate or search, not solve exactly.")] = None,
    step: Annotated[float | None, option("S", "gd, sgd: the step size. Default: chosen.")] = None,
    iterations: Annotated[int | None, option("N", "gd, sgd: steps to take. Default: enough.")] = None,
    start: Annotated[str | None, option("B0,B1", "gd, sgd: the first intercept and coefficients.")] = None,
    momentum: Annotated[float | None, option("M", "gd, sgd: the share of a move that is kept.")] = None,
    tolerance: Annotated[float | None, option("E", "gd, sgd: of the optimality check.")] = None,
    scale: Annotated[bool | None, typer.Option(help="gd, sgd: whether to standardise columns.")] = None,
    epochs: Annotated[int | None, option("N", "sgd: passes over the rows.")] = None,
    batch_size: Annotated[int | None, option("N", "sgd: rows in a batch.")] = None,
    seed: Annotated[int | None, option("N", "sgd: for drawing batches.")] = None,
    ranges: Annotated[str | None, option("LO:HI,LO:HI", "grid: for the intercept and each column.")] = None,
    spacing: Annotated[float | None, option("D", "grid: the distance between values.")] = None,
    points: Annotated[int | None, option("N", "grid: values to try in each range.")] = None,
    zoom: Annotated[int | None, option("N", "grid: finer grids to lay round the best point.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print each step on standard error.")] = False,
) -> None:
    """Fit a linear model and print its coefficients, with standard errors."""
    import steadfit as sf
    from steadfit.inference.uncertainty import check_kind, tail
    from steadfit.present.fit_json import model_json

    check_kind(errors)
    tail(level)
    losses = _losses(loss, sorted({t for text in tau or [] for t in _numbers("tau", text)}), delta)
    method = _solver(
        solver,
        step=step,
        iterations=iterations,
        start=start and _numbers("start", start),
        momentum=momentum,
        tolerance=tolerance,
        scale=scale,
        epochs=epochs,
        batch_size=batch_size,
        seed=seed,
        ranges=ranges and [_numbers("ranges", pair, ":") for pair in ranges.split(",")],
        spacing=spacing,
        points=points,
        zoom=zoom,
        verbose=verbose or None,
    )
    if save is not None:
        check_output(save, dataset.sources)

    model: Any
    with redirect_stdout(sys.stderr):
        if len(losses) == 1:
            model = sf.fit(dataset, loss=losses[0], solver=method, intercept=intercept)
        else:
            model = sf.quantiles(dataset, taus=losses, solver=method, intercept=intercept)
    if save is not None and model.converged:  # first, so that nothing after it can lose the model
        model.save(save)
        remark(f"Saved the model to {save}.")
    draw(model, plots)
    fits = getattr(model, "fits", [model])
    if as_json:
        show_json(model_json(fits, errors, level), dataset.notes)
    else:
        print(model.summary(errors, level))

    for fit in fits:
        if not fit.converged:
            unsaved = "" if save is None else " Nothing was saved."
            unchecked = fit.status is sf.Status.ON_GRID and zoom is None
            advice = " A grid alone is never checked for optimality: add --zoom 40." if unchecked else ""
            raise DataError(f"No converged fit: {fit.status}. {fit.message}{advice}{unsaved}")


def _numbers(name: str, text: str, separator: str = ",") -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise UsageError(f"--{name} takes numbers with {separator!r} between them, not {text!r}.") from None


def _losses(name: str | None, taus: list[float], delta: float | None) -> "list[Any]":
    """--tau and --delta choose their loss, and are never ignored."""
    from steadfit.losses import Huber, Quantile, as_loss, settings_of

    loss = as_loss(name or ("quantile" if taus else "mse" if delta is None else "huber"))
    if taus and "tau" not in settings_of(loss):
        raise UsageError(f"--tau is for --loss quantile, not for {loss.name}.")
    if delta is not None and "delta" not in settings_of(loss):
        raise UsageError(f"--delta is for --loss huber, not for {loss.name}.")
    return [Quantile(tau) for tau in taus] or [loss if delta is None else Huber(delta)]


def _solver(name: str | None, **settings: Any) -> "Solver | None":
    from steadfit.solvers import NAMED, as_solver

    solver: Any = as_solver(name)
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given:
        if not hasattr(solver, key):
            users = [short for short, kind in NAMED.items() if hasattr(kind(), key)]
            raise UsageError(f"{flag(key)} is for --solver {' or '.join(users)}.")
    return None if solver is None else replace(solver, **given)
