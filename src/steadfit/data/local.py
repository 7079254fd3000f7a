"""A table read by this process: held in memory if it is small, and otherwise streamed."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice
from operator import length_hint

import numpy as np

from steadfit.core.parallel import imap
from steadfit.core.progress import track
from steadfit.data.reservoir import Reservoir
from steadfit.data.scratch import Scratch
from steadfit.data.store import Packer, first_chunk
from steadfit.data.values import ColumnRows
from steadfit.rows import Rows
from steadfit.rows.streamed import StreamedRows, check_size
from steadfit.tables.parsing import TypedChunk
from steadfit.tables.plan import Plan
from steadfit.tables.table import LazyChunk, Table
from steadfit.tables.tally import Tally, examine, usable

MEMORY_BYTES = 320 << 20  # a file with more numbers than this is streamed
SAMPLE_ROWS = 1 << 18
SAMPLE_CELLS = 12_000_000


class LocalStore:
    """Rows are held while they fit the budget. Past it, parsed text goes to scratch, and a table that is
    cheap to read again is not kept at all."""

    def __init__(self, table: Table, names: list[str], stream: bool | None) -> None:
        self.table, self.stream, self.passes = table, stream, 0
        self.budget = MEMORY_BYTES if table.places.files and stream is None else np.inf
        if stream or 8 * (table.n_rows or 0) * (len(names) + 1) > self.budget:
            self.budget = -1
        self._check_size(table.n_rows or 0, len(names) - 1)
        chunks = table.chunks(names)
        rest, self.n_chunks = iter(chunks), length_hint(chunks) or None
        first = self.first = first_chunk(rest, names)
        head = [lambda: first, *islice(rest, 1)]  # a list of one wakes no thread
        self.unread: Iterable[LazyChunk] | None = chain(head, rest) if head[1:] else head

    def _check_size(self, n_rows: int, n_columns: int) -> None:
        if self.stream is False:
            check_size(n_rows, n_columns)

    def scan(self, plan: Plan) -> Tally:
        chunks, self.unread = self.unread or self.table.chunks(plan.surveyed), None
        self.passes += 1
        self.held: list[TypedChunk] = []
        self.stored: list[Callable[[], TypedChunk]] = []
        self.reservoir = Reservoir(min(SAMPLE_ROWS, SAMPLE_CELLS // len(plan.columns)))
        tally, size, scratch = Tally(), 0, Scratch()
        results = imap(lambda chunk: examine(plan, chunk()), chunks)
        try:
            for typed, found in track(results, f"Pass {self.passes}", self.n_chunks):
                tally, size = tally + found, size + typed.nbytes
                self._check_size(tally.n_kept, len(plan.features))
                self.held.append(typed)
                while self.held and size > self.budget:
                    self.reservoir.add(oldest := self.held.pop(0))
                    if self.table.n_rows is None:
                        self.stored.append(scratch.keep(oldest))
        finally:
            results.close()
            self.table.check()
        return tally

    def values(self, packer: Packer) -> Rows:
        if self.held:
            return ColumnRows.joined(list(imap(packer.block, self.held)))

        def read_again(chunk: LazyChunk) -> TypedChunk:
            return usable(packer.plan, chunk())

        names, reservoir = list(dict.fromkeys(field.name for field in packer.plan.columns)), self.reservoir
        return StreamedRows(
            self.stored or [partial(read_again, chunk) for chunk in self.table.chunks(names)],
            lambda source: packer.blocks([source()]),
            shape=(packer.n_rows, len(packer.inputs)),
            n_stored=len(packer.inputs),
            kept=lambda size, seed: list(packer.blocks(reservoir.draw(size, seed))),
            check=self.table.check,
            passes=self.passes,
        )
