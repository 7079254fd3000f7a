"""A comparison as plain text, LaTeX and JSON."""

from dataclasses import fields
from math import isfinite
from typing import Any

from steadfit.analysis.comparison import Comparison, Entry
from steadfit.core.wording import joined, printable
from steadfit.text.latex import escape
from steadfit.text.plain import aligned

FOLDS = {"shuffled": "shuffled folds", "group": "folds of whole groups", "time": "folds forward in time"}


def verdict(result: Comparison) -> str:
    measure = f"held-out {result.judge.name}"
    if result.winner == "Mean":
        return f"The mean wins on {measure}: the features do not help to predict {result.target}."
    if result.winner is not None:
        return f"{result.winner} wins on {measure}, by more than noise."
    rivals = [entry.name for entry in result.entries if entry.kind != "descent"]
    beaten = [name for name in rivals if name not in (result.best, *result.tied)]
    tied = joined(result.tied)
    words = f"No clear winner: {result.best} is ahead on {measure}, but its lead over {tied} is noise."
    return f"{words} It does beat {joined(beaten)}." if beaten else words


def cells(result: Comparison) -> list[list[str]]:
    """The heading, then a row for each model."""
    heading = ["Model", "Hyperparameters", "Training loss", "Held-out loss", "CV RMSE", "CV MAE", "Seconds"]
    return [heading, *map(_row, result.entries)]


def legend(result: Comparison) -> str:
    loss = "e'e / 2" if result.loss.exact_form == "squared" else f"{result.loss.name}, summed over the rows"
    return f"Loss is {loss}. ± is one standard error."


def describe(result: Comparison) -> str:
    title = f"Predicting {result.target}: {result.n_rows:,} rows, {result.folds} {FOLDS[result.scheme]}"
    closing = [legend(result), *result.notes, "", verdict(result)]
    return "\n".join([printable(title), "", aligned(cells(result), left=2), "", *map(printable, closing)])


def tabular(result: Comparison) -> str:
    heading, *rows = (" & ".join(map(escape, row)) + r" \\" for row in cells(result))
    return "\n".join(
        [r"\begin{tabular}{llrrrrr}", r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    )


def comparison_json(result: Comparison) -> dict[str, Any]:
    """Plain JSON types; a figure that is not finite is null."""
    names = [field.name for field in fields(Entry) if field.name != "model"]
    return {
        "models": [{name: _finite(getattr(entry, name)) for name in names} for entry in result.entries],
        **{name: getattr(result, name) for name in ("winner", "best", "tied", "target", "scheme", "folds")},
        "verdict": verdict(result),
        "loss": result.loss.name,
        "judged_by": result.judge.name,
        "n_rows": result.n_rows,
        "n_total": result.n_total,
        "notes": result.notes,
    }


def _row(entry: Entry) -> list[str]:
    return [
        entry.name,
        ", ".join(
            f"{name} = {value:{'d' if isinstance(value, int) else '.3g'}}"
            for name, value in entry.hyperparameters.items()
        ),
        f"{entry.training_loss:.6g}",
        f"{entry.held_out_loss:.6g}",
        _with_error(entry.rmse, entry.rmse_error),
        _with_error(entry.mae, entry.mae_error),
        f"{entry.seconds:.3f}",
    ]


def _with_error(value: float, error: float) -> str:
    return " ± ".join(
        f"{x:.0f}" if 10**digits <= x < 1e7 else f"{x:#.{digits}g}".rstrip(".")
        for x, digits in ((value, 4), (error, 2))
    )


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
