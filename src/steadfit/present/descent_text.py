"""Tuning and sweeps of gradient descent as plain text."""

from steadfit.analysis.tuning import DescentTuning, Sweep
from steadfit.core.wording import printable
from steadfit.text.plain import aligned


def describe_tuning(tuning: DescentTuning) -> str:
    fit, count = tuning.fit, tuning.iterations
    rows = [["Status", "Step", "Iterations", "Mean loss", ""]] + [
        [t.status, f"{t.step:g}", f"{t.iterations:,}", f"{t.loss:.7g}", "<- best" * (t.step == tuning.step)]
        for t in tuning.trials
    ]
    sample = f" on a sample of {tuning.trial_rows:,} rows" * (tuning.trial_rows < fit.n_rows)
    momentum = f"momentum {tuning.solver.momentum:g}, " * (tuning.solver.momentum > 0)
    return (
        f"Gradient descent on {printable(fit.loss.name)}: step {tuning.step:g}, {momentum}{count:,} "
        f"iteration{'s' * (count != 1)}, mean loss {fit.objective:.7g}.\n"
        f"{fit.status.capitalize()}. {fit.message}\n\n"
        f"Steps tried{sample}; each stops once it cannot beat the best so far.\n{aligned(rows)}"
    )


def describe_sweep(sweep: Sweep) -> str:
    rows = [["Status", "Start", "Step", "Mean loss", "Converged at"]]
    for step, start, fit in zip(sweep.steps, sweep.starts, sweep.fits, strict=True):
        shown = ", ".join([f"{value:g}" for value in start[:4]] + ["..."] * (len(start) > 4))
        at = fit.details["converged_at"]
        rows.append(
            [fit.status, f"({shown})", f"{step:g}", f"{fit.objective:.8g}", f"{at}" * (at is not None)]
        )
    stable = sweep.fits[0].details["largest_stable_step"]
    return aligned(rows, left=2) + (f"\n\nThe largest stable step is {stable:.6g}." if stable else "")
