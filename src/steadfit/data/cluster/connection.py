"""The Dask scheduler that `scheduler=` names."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from distributed import Client

from steadfit.core.errors import DataError, UsageError

PATIENCE = 15  # seconds to wait for the scheduler, and again for its first worker
_clients: dict[str, Any] = {}  # one for each address; Dask closes them at exit


def connected(scheduler: Any) -> AbstractContextManager[Any]:
    """Within this, work goes to an address or a `distributed.Client`. None leaves Dask's own choice."""
    return nullcontext() if scheduler is None else _connect(scheduler).as_current()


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
