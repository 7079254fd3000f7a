"""`steadfit demo`."""

import shlex
from pathlib import Path

import click

from steadfit.cli.report import output_option
from steadfit.core.wording import printable
from steadfit.text.plain import aligned

ORIGIN = "Simulated heights (m) and weights (kg, but a few in pounds)"


@click.command()
@output_option("steadfit-demo.html")
def command(output: Path) -> None:
    """Fit simulated data that has a few bad cells, name them, and write the report."""
    from steadfit.analysis.study import Study
    from steadfit.data.dataset import as_dataset
    from steadfit.present.reporting import compose
    from steadfit.simulate import people

    study = Study.of(as_dataset(people(), "weight"))
    command = shlex.join(["steadfit", "demo", "--output", str(output)])
    report = compose(study, command, "Predicting weight from height", ORIGIN)
    report.save(output)

    fits = dict(study.fits)
    if study.outliers:
        fits["MSE without the suspects"] = study.outliers.without_suspects
    lines = [[name, f"{fit.intercept:.1f}", f"{fit.coef[0]:.1f}"] for name, fit in fits.items()]
    print(f"{ORIGIN}: {study.n_rows} people.\n")
    print(aligned([["Fit of weight", "intercept", "height"], *lines]))
    causes = [group.sentence for group in study.outliers.groups] if study.outliers else []
    print("", *causes, f"{report.findings[0].title}.", sep="\n")
    print(f"\nWrote the full report to {printable(output)}.")
