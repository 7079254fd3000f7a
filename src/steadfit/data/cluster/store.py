"""A table read on the workers.

The work is cut into tasks, each of which lists some of the table's chunks. The client sees the first
chunk and the tallies. On a cluster the workers keep the parsed numbers, so text is parsed once.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from operator import add
from pathlib import Path
from typing import Any

from steadfit.core.errors import DataError
from steadfit.data.cluster.frames import DaskTable, fetched
from steadfit.data.store import Packer, first_chunk
from steadfit.rows import Block, Rows
from steadfit.rows.cluster import ClusterRows, Partitions, current_client
from steadfit.tables.parsing import TypedChunk
from steadfit.tables.plan import Plan
from steadfit.tables.table import LazyChunk, Table
from steadfit.tables.tally import Tally, examine, usable

TASK_CHUNKS = 8  # in one task, each of up to 32 MB
TEXT_TASKS = 32  # for one text file, since each task must skim all the lines before its own
FIRST_ROWS = 10_000  # of a frame, from which the client guesses the types

Chunks = Callable[[], Iterable[LazyChunk]]


class ClusterStore:
    def __init__(self, table: Table, names: list[str]) -> None:
        self.table = table
        if isinstance(table, DaskTable):
            self.tasks = table.partitions(names)
            chunks: Iterable[LazyChunk] = fetched(self.tasks, FIRST_ROWS)
        else:
            self.tasks, chunks = _file_tasks(table, names), table.chunks(names)
        self.first = first_chunk(iter(chunks), names)

    def scan(self, plan: Plan) -> Tally:
        self.parsed = self.tasks.map(partial(_examine, plan)).persist()
        try:
            return self.parsed.fold(lambda examined: (tally for _, tally in examined), add) or Tally()
        finally:
            self.table.check()

    def values(self, packer: Packer) -> Rows:
        def kept(examined: list[tuple[TypedChunk, Tally]]) -> Iterator[Block]:
            return packer.blocks(chunk for chunk, _ in examined)

        def read_again(chunks: Chunks) -> Iterator[Block]:
            return packer.blocks(usable(packer.plan, chunk()) for chunk in chunks())

        partitions, blocks = (self.parsed, kept) if self.tasks.client else (self.tasks, read_again)
        return ClusterRows(partitions, blocks, len(packer.inputs), len(packer.inputs))


def _examine(plan: Plan, chunks: Chunks) -> list[tuple[TypedChunk, Tally]]:
    return [examine(plan, chunk()) for chunk in chunks()]


def _file_tasks(table: Table, names: list[str]) -> Partitions:
    client = current_client()
    check_workers(client, [Path(name).absolute() for name in table.places.files if Path(name).is_file()])
    files = [partial(chunks, names) for chunks in table.by_file or [table.chunks]]
    counts = Partitions({}, files).fold(lambda file: [[sum(1 for _ in file())]], add) or []
    n_threads = max(1, sum(client.nthreads().values()))
    size = min(TASK_CHUNKS, max(1, sum(counts) // n_threads))
    tasks = []
    for file, count in zip(files, counts, strict=True):
        step = size if table.n_rows is not None else max(size, -(-count // TEXT_TASKS))
        tasks += [partial(_stretch, file, at, at + step) for at in range(0, count, step)]
    return Partitions({}, tasks)


def _stretch(file: Chunks, start: int, stop: int) -> Iterable[LazyChunk]:
    return islice(file(), start, stop)


def check_workers(client: Any, paths: list[Path]) -> None:
    def lacks() -> str:
        from importlib.util import find_spec

        unseen = (
            f"cannot see {path}: workers read files by the same paths" for path in paths if not path.exists()
        )
        return next(unseen, "") if find_spec("steadfit") else "does not have Steadfit installed"

    for worker, problem in client.run(lacks, on_error="ignore").items():
        if problem:
            raise DataError(f"The worker at {worker} {problem}.")
