"""The explorer's sentences, as HTML."""

from html import escape

import numpy as np

from steadfit.analysis.lab import (
    BATCHES,
    DESCENT,
    GRID,
    LINE_SEARCH,
    LOSSES,
    MAX_ITERATIONS,
    Lab,
    Sample,
    Settings,
)
from steadfit.core.arrays import Floats
from steadfit.core.wording import counted, number, printable
from steadfit.losses import settings_of
from steadfit.present.palette import MUTED, RED
from steadfit.solvers import Solution, Status
from steadfit.solvers.iterative.descent import rounded_down

GREEN, AMBER = "#0a7d55", "#9a6400"
LEFT = 'style="text-align:left"'
FIGURES = 'style="width:226px;text-align:right;font-size:11px;border-spacing:3px 0;white-space:nowrap"'
GREY = f'style="color:{MUTED};overflow-wrap:anywhere"'
# Ratios of curvatures: beyond the first, standardising helps; beyond the second, nothing else does.
OVAL, NARROW = 4, 50
# On an axis, and in a sentence.
LOSS_NAMES = {"MSE": ("MSE / 2", "half the MSE"), "MAE": ("MAE", "MAE"), "Huber": ("Huber loss", "Huber")}
ABOUT_GRIDS = (
    "A finer grid can be worse: it tries other points, which may all miss the minimum by more. "
    "Half the spacing keeps the old points, so it is never worse. Zoom in for a closer grid."
)


def heading(sample: Sample, source: str, n_rows: int, n_hidden: int, edited: bool) -> str:
    loaded = counted(sample.n_total, "row")
    if sample.rows.n < sample.n_total:
        loaded = f"a sample of {sample.rows.n:,} of {loaded}"
    rows = f"{counted(n_rows, 'row')}, edited from {loaded}" if edited else loaded
    hidden = f" Fitted but out of view: {counted(n_hidden, 'row')}." if n_hidden else ""
    about = f"<span {GREY}>{escape(printable(source))}: {rows}.{hidden}</span>"
    return f'<b style="font-size:20px;line-height:24px">Steadfit explorer</b> &ensp; {about}'


def problem(error: Exception) -> str:
    return f'<b style="color:{RED}">Not run.</b> {escape(printable(error))}'


def status(lab: Lab, settings: Settings, run: Solution, step: int) -> str:
    """The figures are those of the step shown. The verdict waits for the last one."""
    assert run.history is not None
    last, gridded = len(run.history) - 1, settings.method == GRID
    if step == last:
        headline = _grid_verdict(run) if gridded else _verdict(lab, settings, run)
    elif gridded:
        headline = f"<b>The best so far</b>, after {step + 1:,} of {last + 1:,} points."
    else:
        headline = f"<b>Iteration {step:,}</b> of {last:,}."
    best, (intercept, slope) = lab.goal(settings.loss), run.history.parameters[step]
    figures = (
        f"Here the loss ({LOSS_NAMES[best.loss.name][1]}) is <b>{number(run.history.loss[step], 5)}</b> "
        f"at intercept {number(intercept, 5)} and slope {number(slope, 5)}"
        f"{' (standardised)' if lab.standardise else ''}; the least possible is {number(best.objective, 5)}."
    )
    notes = [ABOUT_GRIDS if gridded else _stability(settings, run)]
    if best.loss.name != settings.loss:
        notes.append("Most rows lie on one line, so Huber's δ vanishes and its loss has the shape of MAE.")
    elif delta := settings_of(best.loss).get("delta"):
        notes.append(f"Huber's δ is {number(delta, 3)}.")
    return f"{headline}<br>{figures}<br>{' '.join(notes)}"


def _bold(status: Status) -> str:
    colour = {Status.CONVERGED: GREEN, Status.DIVERGED: RED}.get(status, AMBER)
    return f'<b style="color:{colour}">{status.capitalize()}</b>'


def _grid_verdict(run: Solution) -> str:
    grid = run.details["grid"]
    across, up = (float(np.ptp(axis[:2])) for axis in grid.axes)
    verdict = (
        f"{_bold(run.status)} of {grid.cost.size:,} points, {number(across, 3)} and {number(up, 3)} apart."
    )
    if abs(run.beta[1]) < up / 2:
        verdict += f" The line is flat: the grid tries no slope between 0 and ±{number(up, 3)}."
    return verdict


def _verdict(lab: Lab, settings: Settings, run: Solution) -> str:
    assert run.history is not None
    outcome, losses = run.status, run.history.loss
    if outcome is Status.CONVERGED:
        # In a corner the solver keeps its best point, but the page shows the last.
        if losses[-1] - run.objective <= 1e-6 * run.objective or run.loss.smooth:
            return f"{_bold(outcome)} after {counted(run.details['converged_at'], 'iteration')}."
        outcome = Status.OSCILLATING
    advice = _advice(lab, settings, run, outcome)
    return f"{_bold(outcome)} after {counted(len(losses) - 1, 'iteration')}. {advice}"


def _advice(lab: Lab, settings: Settings, run: Solution, outcome: Status) -> str:
    """For a descent that did not converge. The first cause that applies is the one to mend first."""
    assert run.history is not None
    losses, stable = run.history.loss, run.details["largest_stable_step"] or np.inf
    also = " Standardising would help too." if lab.narrowness > OVAL else ""
    if outcome is Status.DIVERGED:
        return f"Each step overshoots further. Take a smaller one.{also}"
    if settings.step >= stable * (1 - 1e-9) and settings.method != LINE_SEARCH:
        return f"It will not settle at or above the largest stable step. Take a smaller one.{also}"
    if lab.narrowness > NARROW:
        return "The valley is so narrow that no step suits both coefficients. Standardise the feature."
    if outcome is Status.STALLED:
        return "No step lowers the loss."
    rattles = outcome is Status.OSCILLATING or (np.diff(losses[-2 - len(losses) // 4 :]) > 0).any()
    if rattles and settings.method == BATCHES:
        return f"Each batch pulls its own way. A smaller step gets closer, but takes longer.{also}"
    if rattles and not run.loss.smooth:
        return f"It rattles about a corner. A smaller step gets closer, but takes longer.{also}"
    moves = np.diff(run.history.parameters[-3:], axis=0)
    if settings.method == DESCENT and len(moves) == 2 and moves[0] @ moves[1] < 0:
        return f"Each step overshoots. Take a smaller one.{also}"
    if settings.step < stable / 4 and not rattles:
        return (
            f"Take larger steps{', or more of them' if settings.iterations < MAX_ITERATIONS else ''}.{also}"
        )
    # Far from the minimum, Huber's loss falls by the same amount at every step.
    reach = abs(losses[-2] - losses[-1]) * (MAX_ITERATIONS - settings.iterations)
    if losses[-1] - lab.goal(settings.loss).objective > reach:
        return f"Start nearer to the minimum.{also}"
    return f"Take more steps.{also}"


def _stability(settings: Settings, run: Solution) -> str:
    stable = run.details["largest_stable_step"]
    if settings.method == LINE_SEARCH:
        return "The line search halves a step that is too large."
    if not stable or np.isinf(stable):
        return "There is no largest stable step: near a corner of the loss, any fixed step overshoots."
    batches = " on all the rows; small batches need less" if settings.method == BATCHES else ""
    return f"The largest stable step is <b>{number(rounded_down(stable, 3), 3)}</b>{batches}."


def lines(lab: Lab, current: Floats) -> str:
    rows = {"current": current} | {f"best {name}": lab.line(lab.exact(name).beta) for name in LOSSES}
    cells = "".join(
        f"<tr><td {LEFT}>{name}</td><td>{number(line[0])}</td><td>{number(line[1])}</td></tr>"
        for name, line in rows.items()
    )
    head = f"<tr><th {LEFT}>Data units</th><th>Intercept</th><th>Slope</th></tr>"
    return f"<table {FIGURES}>{head}{cells}</table>"
