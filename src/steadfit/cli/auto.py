"""`steadfit auto`."""

from typing import TYPE_CHECKING, Annotated

import steadfit as sf
from steadfit.cli._options import AsJson, Groups, KeptBlanks, Plots, Save, Time, option, with_dataset
from steadfit.cli._results import deliver, losses
from steadfit.core.files import check_output

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset


@with_dataset
def command(
    dataset: "Dataset",
    loss: Annotated[
        str | None, option("NAME", "mse for the mean, mae for the median. Default: chosen.")
    ] = None,
    tau: Annotated[float | None, option("T", "Aim at this quantile.")] = None,
    groups: Groups = None,
    time: Time = None,
    blanks: KeptBlanks = "fill",
    save: Save = None,
    plots: Plots = None,
    as_json: AsJson = False,
) -> None:
    """Choose a readable model: curves, levels, interactions and the target's transform."""
    aim = None if loss is None and tau is None else losses(loss, [] if tau is None else [tau], None)[0]
    if save is not None:
        check_output(save, dataset.sources)
    deliver(sf.auto(dataset, loss=aim), save, plots, as_json)
