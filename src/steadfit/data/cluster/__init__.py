"""From Dask collections, and from files with `scheduler=`, to a Dataset whose rows stay on the workers."""

from contextlib import nullcontext
from typing import Any

import dask
from distributed import Client

from steadfit.core.errors import DataError, UsageError
from steadfit.data.cluster.arrays import array_dataset
from steadfit.data.dataset import Dataset, as_dataset
from steadfit.data.inputs import is_file
from steadfit.tables.options import Options

PATIENCE = 15  # seconds to wait for the scheduler, and again for its first worker
_clients: dict[str, Any] = {}  # one for each address; Dask closes them at exit


def dask_dataset(
    data: Any, target: Any = None, *, features: Any = None, weights: Any = None, **reading: Any
) -> Dataset:
    """`scheduler` is an address or a `distributed.Client`. Without it, Dask's current scheduler is used."""
    scheduler = reading.pop("scheduler", None)
    options = Options.of(reading)
    if not (dask.is_dask_collection(data) or (scheduler is not None and is_file(data))):
        if scheduler is not None:
            raise UsageError("A scheduler is for files and Dask collections. This data is already in memory.")
        target, weights = dask.compute(target, weights, traverse=False)
        return as_dataset(data, target, features=features, weights=weights, **reading)

    with nullcontext() if scheduler is None else _connect(scheduler).as_current():
        if hasattr(type(data), "chunks"):
            if features is not None or reading:
                raise UsageError(
                    "Options that name columns need a Dask frame: dask.dataframe.from_dask_array makes one."
                )
            return array_dataset(data, target, weights)
        from steadfit.data.cluster.tables import file_dataset, frame_dataset

        return (file_dataset if is_file(data) else frame_dataset)(data, target, features, weights, options)


def _connect(scheduler: Any) -> Any:
    if isinstance(scheduler, Client):
        return scheduler
    if not (isinstance(scheduler, str) and ":" in scheduler.rpartition("//")[2]):
        raise UsageError(f"scheduler must be an address such as tcp://host:8786, not {scheduler!r}.")
    if scheduler not in _clients or _clients[scheduler].status != "running":
        try:
            _clients[scheduler] = Client(scheduler, timeout=PATIENCE, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"{scheduler!r} is not the address of a scheduler: {error}.") from None
        except OSError:
            raise DataError(f"No Dask scheduler answered at {scheduler} within {PATIENCE} s.") from None
    try:
        _clients[scheduler].wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise DataError(
            f"The scheduler at {scheduler} has no workers. Start some: dask worker {scheduler}"
        ) from None
    return _clients[scheduler]
