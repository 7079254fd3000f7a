"""`steadfit fit`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadfit.cli._options import option, with_dataset
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import check_output
from steadfit.present.text import printable

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset
    from steadfit.losses import Loss
    from steadfit.models.linear import Fit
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
    plots: Annotated[str | None, option("DIR", "Draw the fit and its residuals into a folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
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
    if plots is not None:
        from steadfit.present import plots as drawing

        drawing.check_folder(plots)

    model: Any
    with redirect_stdout(sys.stderr):
        if len(losses) == 1:
            model = sf.fit(dataset, loss=losses[0], solver=method, intercept=intercept)
        else:
            model = sf.quantiles(dataset, taus=losses, solver=method, intercept=intercept)
    fits = getattr(model, "fits", [model])
    if as_json:
        _print_json(fits, errors, level)
    else:
        print(model.summary(errors, level))
    if plots is not None:
        for path in drawing.write(model, plots):
            print(f"Wrote {printable(path)}", file=sys.stderr)

    for fit in fits:
        if not fit.converged:
            unsaved = "" if save is None else " Nothing was saved."
            unchecked = fit.status is sf.Status.ON_GRID and zoom is None
            advice = " A grid alone is never checked for optimality: add --zoom 40." if unchecked else ""
            raise DataError(printable(f"No converged fit: {fit.status}. {fit.message}{advice}{unsaved}"))
    if save is not None:
        model.save(save)
        print(f"Saved the model to {printable(save)}.", file=sys.stderr)


def _numbers(name: str, text: str, separator: str = ",") -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise UsageError(f"--{name} takes numbers with {separator!r} between them, not {text!r}.") from None


def _losses(name: str | None, taus: list[float], delta: float | None) -> "list[Any]":
    """--tau and --delta choose their loss, and are never ignored."""
    from steadfit.losses import Huber, Quantile, as_loss

    loss: Loss = as_loss(name or ("quantile" if taus else "mse" if delta is None else "huber"))
    if taus and type(loss) is not Quantile:
        raise UsageError(f"--tau is for --loss quantile, not for {loss.name}.")
    if delta is not None and type(loss) is not Huber:
        raise UsageError(f"--delta is for --loss huber, not for {loss.name}.")
    return [Quantile(tau) for tau in taus] or [loss if delta is None else Huber(delta)]


def _solver(name: str | None, **settings: Any) -> "Solver | None":
    from steadfit.solvers import NAMED, as_solver

    solver: Any = as_solver(name)
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given:
        if not hasattr(solver, key):
            users = [short for short, kind in NAMED.items() if hasattr(kind(), key)]
            raise UsageError(f"--{key.replace('_', '-')} is for --solver {' or '.join(users)}.")
    return None if solver is None else replace(solver, **given)


def _print_json(fits: "list[Fit]", errors: str, level: float) -> None:
    from steadfit.present.fit_json import fit_json, quantiles_json

    printed = fit_json(fits[0], errors, level) if len(fits) == 1 else quantiles_json(fits, errors, level)
    for note in printed["notes"]:
        print(f"Note: {printable(note)}", file=sys.stderr)
    print(json.dumps(printed, indent=2, allow_nan=False))
