"""The explorer's sentences, as HTML."""

from html import escape

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.present.explorer.lab import BATCHES, LOSSES, Lab, Settings, Table
from steadfit.present.numbers import count, number
from steadfit.present.palette import MUTED, RED
from steadfit.present.text import printable
from steadfit.solvers import Solution, Status

GREEN, AMBER = "#0a7d55", "#9a6400"
LEFT = 'style="text-align:left"'
FIGURES = 'style="width:230px;text-align:right;font-variant-numeric:tabular-nums"'
ADVICE = {
    Status.DESCENDING: "Take more or larger steps.",
    Status.OSCILLATING: "It will not settle with this step.",
    Status.DIVERGED: "Each step overshoots further. Take a smaller one.",
    Status.STALLED: "No step lowers the loss.",
}


def heading(table: Table, source: str, note: str) -> str:
    shown = table.rows.n
    rows = (
        count(shown, "row") if shown == table.n_total else f"a sample of {shown:,} of {table.n_total:,} rows"
    )
    about = escape(printable(f"{source}: {rows}. {note}"))
    return (
        f'<b style="font-size:20px">Steadfit explorer</b> &ensp; <span style="color:{MUTED}">{about}</span>'
    )


def status(run: Solution, best: Solution, settings: Settings) -> str:
    assert run.history is not None
    if grid := run.details.get("grid"):
        spacing = " and ".join(number(float(np.ptp(axis[:2])), 3) for axis in grid.axes)
        rest = f"of {count(grid.cost.size, 'point')}, spaced {spacing} apart."
    else:
        steps = len(run.history) - 1 if run.details["converged_at"] is None else run.details["converged_at"]
        rest = f"after {count(steps, 'iteration')}. {ADVICE.get(run.status, '')} {_stability(run, settings)}"
    colour = {Status.CONVERGED: GREEN, Status.DIVERGED: RED}.get(run.status, AMBER)
    loss = f"The mean loss is {number(run.objective, 5)}; the least possible is {number(best.objective, 5)}."
    return f'<b style="color:{colour}">{run.status.capitalize()}</b> {rest}<br>{loss}'


def _stability(run: Solution, settings: Settings) -> str:
    if not (stable := run.details["largest_stable_step"]):
        return "There is no largest stable step: a fixed step never settles in this loss's corner."
    batches = " on all the rows; small batches need less" * (settings.method == BATCHES)
    return f"The largest stable step is <b>{stable:.3g}</b>{batches}."


def problem(error: Exception) -> str:
    return f'<b style="color:{RED}">Not run.</b> {escape(printable(error))}'


def lines(lab: Lab, current: Floats) -> str:
    rows = {"current": current} | {f"best {name}": lab.line(lab.exact(name).beta) for name in LOSSES}
    cells = "".join(
        f"<tr><td {LEFT}>{name}</td><td>{number(line[0])}</td><td>{number(line[1])}</td></tr>"
        for name, line in rows.items()
    )
    return f"<table {FIGURES}><tr><th {LEFT}>Line</th><th>Intercept</th><th>Slope</th></tr>{cells}</table>"
