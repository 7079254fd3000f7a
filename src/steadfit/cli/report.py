"""`steadfit report`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadfit.cli._console import remark
from steadfit.cli._options import Groups, KeptBlanks, Save, Time, option, with_dataset
from steadfit.core.files import check_output

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


def _checked(path: Path) -> Path:
    """Runs before the table is read, which may take long."""
    from steadfit.present.reporting.formats import check_path

    return check_path(path)


Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="OUT", callback=_checked, help="Ends in .html, .tex or .pdf."),
]


@with_dataset
def command(
    dataset: "Dataset",
    output: Output = Path("report.html"),
    title: Annotated[str | None, option("TEXT", "The report's heading.")] = None,
    loss: Annotated[str | None, option("NAME", "Judge the models by this loss. Default: mae.")] = None,
    groups: Groups = None,
    time: Time = None,
    blanks: KeptBlanks = "fill",
    save: Save = None,
) -> None:
    """Write a report: findings in plain words, then the fits, suspects, models and pictures."""
    from steadfit.analysis.study import Study
    from steadfit.present.reporting import compose

    check_output(output, dataset.sources)
    if save is not None:
        check_output(save, dataset.sources)
    report = compose(Study.of(dataset, loss), shlex.join(["steadfit", *sys.argv[1:]]), title)
    report.save(output)
    print(report.summary(), end="\n\n")
    remark(f"Wrote {output}.")
    if save is not None:
        report.model.save(save)
        remark(f"Saved the recommended model to {save}.")
