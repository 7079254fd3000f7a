"""`steadfit explore`."""

import threading
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadfit.cli._options import with_dataset
from steadfit.core.errors import UsageError
from steadfit.core.wording import install_hint

if TYPE_CHECKING:
    from steadfit.data.dataset import Dataset

DEMO = {"n": 60, "in_pounds": 2}  # few enough rows for one dragged point to bend a line


@with_dataset
def command(
    dataset: "Dataset | None" = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 5006,
    browser: Annotated[bool, typer.Option(help="Whether to open the page in a browser.")] = True,
) -> None:
    """Watch gradient descent and grid search in a browser, on FILE or on simulated data."""
    if find_spec("bokeh") is None:
        raise UsageError(f"The explorer needs Bokeh: {install_hint('explore')}.")
    from steadfit.analysis.lab import Sample
    from steadfit.data.dataset import as_dataset
    from steadfit.present.explorer.server import serve
    from steadfit.simulate import people

    if dataset is None:
        dataset, source = as_dataset(people(**DEMO), "weight"), "Simulated heights and weights"
    else:
        names = [Path(path).name for path in dataset.sources]
        source = names[0] if len(names) == 1 else f"{len(names):,} files" if names else "Standard input"

    def ready(address: str) -> None:
        print(f"The explorer is at {address} (Ctrl-C stops it).", flush=True)
        if browser:  # opening one may wait until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(Sample.of(dataset), source, port, ready)
