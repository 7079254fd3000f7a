"""`steadfit auto`."""

from typing import Any

import steadfit as sf
from steadfit.cli._options import GROUPS, JSON, KEPT_BLANKS, PLOTS, SAVE, TIME, option, read, table_command
from steadfit.cli._results import deliver, losses
from steadfit.core.files import check_output


@table_command(
    option("--loss", "NAME", "mse for the mean, mae for the median. Default: chosen."),
    option("--tau", "T", "Aim at this quantile.", type=float),
    *(GROUPS, TIME, KEPT_BLANKS, SAVE, PLOTS, JSON),
)
def command(
    loss: str | None, tau: float | None, save: str | None, plots: str | None, as_json: bool, **table: Any
) -> None:
    """Choose a readable model: curves, levels, interactions and the target's transform."""
    aim = None if loss is None and tau is None else losses(loss, [] if tau is None else [tau], None)[0]
    dataset = read(**table)
    if save is not None:
        check_output(save, dataset.sources)
    deliver(sf.auto(dataset, loss=aim), save, plots, as_json)
