"""`steadfit report`."""

import shlex
import sys
from pathlib import Path
from typing import Any

from steadfit.cli._console import remark
from steadfit.cli._options import GROUPS, KEPT_BLANKS, SAVE, TIME, Decorator, option, read, table_command
from steadfit.core.files import check_output


def _checked(context: object, parameter: object, path: str) -> Path:
    """Runs before the table is read, which may take long."""
    from steadfit.present.reporting.formats import check_path

    return check_path(Path(path))


def output_option(default: str) -> Decorator:
    text = f"Ends in .html, .tex or .pdf. Default: {default}."
    return option("--output -o", "OUT", text, default, callback=_checked)


@table_command(
    output_option("report.html"),
    option("--title", "TEXT", "The report's heading."),
    option("--loss", "NAME", "Judge the models by this loss. Default: mae."),
    *(GROUPS, TIME, KEPT_BLANKS, SAVE),
)
def command(output: Path, title: str | None, loss: str | None, save: str | None, **table: Any) -> None:
    """Write a report: findings in plain words, then the fits, suspects, models and pictures."""
    from steadfit.analysis.study import Study
    from steadfit.present.reporting import compose

    dataset = read(**table)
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
