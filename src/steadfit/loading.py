"""From a file or frame to Rows: in memory if it is small, and otherwise streamed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from steadfit.arrays import Ints
from steadfit.dataset import Dataset
from steadfit.encoding import Encoding
from steadfit.errors import DataError, UsageError
from steadfit.inputs import is_column, is_file
from steadfit.parallel import imap
from steadfit.progress import track
from steadfit.rows import ArrayRows, Block, Rows
from steadfit.rows.base import uniform
from steadfit.rows.memory import BLOCK_CELLS
from steadfit.rows.streamed import StreamedRows, check_dense
from steadfit.tables.frames import as_frame, as_series, frame_table
from steadfit.tables.labels import read_labels
from steadfit.tables.learn import Learnt, learn
from steadfit.tables.names import Names, tidy
from steadfit.tables.opening import open_files
from steadfit.tables.options import Options, Request
from steadfit.tables.part import Part, by_level, design
from steadfit.tables.plan import Plan
from steadfit.tables.scratch import Scratch
from steadfit.tables.table import Chunk, Piece, Table
from steadfit.tables.tally import Tally, examine, usable

MEMORY_BYTES = 320 << 20  # a file with more numbers than this is streamed
SAMPLE_ROWS = 1 << 18
SAMPLE_CELLS = 12_000_000


def load(data: Any, target: Any, features: Any, weights: Any, options: Options) -> Dataset:
    if not is_file(data):
        frame, target = with_column(as_frame(data), target, "y")
        frame, weights = with_column(frame, weights, "weights")
        table = frame_table(frame)
    elif all(choice is None or is_column(choice) for choice in (target, weights)):
        table = open_files(data, [target], options)
    else:
        raise UsageError("With a file, the target and the weights must be names of its columns.")
    request = Request.of(table.names, target, features, weights, options)
    label = None if options.label is None else table.names[Names(table.names).find(options.label)]
    reader = _Reader(table, request, options)
    learnt = learn(table, request, options, reader.first, reader.scan)
    labels = None if label is None else partial(read_labels, table, label, options)
    return replace(dataset_of(reader.rows(learnt), table, learnt), labels=labels)


def dataset_of(rows: Rows, table: Table, learnt: Learnt) -> Dataset:
    encoding = Encoding.of(learnt.plan.features, learnt.plan.outcomes[0].name, len(table.names))
    return Dataset(rows, encoding, learnt.n_dropped, learnt.notes, table.places.files, table.places)


def blocks(plan: Plan, part: Part) -> Iterator[Block]:
    """The usable rows of one chunk, in blocks that fit the cache however many categories there are."""
    width = width_of(plan)
    for rows in by_level(part, plan.columns).slices(max(BLOCK_CELLS // (width + 3), 4 * width)):
        y, *w = rows.values[: len(plan.outcomes)]
        X = design(rows.values[len(plan.outcomes) :], plan.features, len(y))
        yield Block(X, np.ascontiguousarray(y), np.ascontiguousarray(w[0]) if w else None, rows.ids)


def width_of(plan: Plan) -> int:
    return sum(len(column.levels) - 1 if column.levels else len(column.powers) for column in plan.features)


def with_column(frame: pl.DataFrame, values: Any, role: str) -> tuple[pl.DataFrame, Any]:
    """Values given beside a frame join it as a column. A column taken from the frame itself is not repeated."""
    if values is None or is_column(values):
        return frame, values
    series = as_series(values, role)
    if len(series) != frame.height:
        raise DataError(f"X has {frame.height} rows but {role} has {len(series)}.")
    name = getattr(values, "name", None)
    name = (tidy(name) if isinstance(name, str) else "") or role
    if name in frame and frame.get_column(name).equals(series):
        return frame, name
    while name in frame:
        name += "_"
    return frame.with_columns(series.alias(name)), name


class _Reader:
    """Reads a table for `learn`, and keeps its rows: in memory, on disk, or only as a way to read them again."""

    def __init__(self, table: Table, request: Request, options: Options) -> None:
        self.table, self.stream, self.passes = table, options.stream, 0
        names = [table.names[j] for j in dict.fromkeys((*request.outcomes, *request.features))]
        self.budget = np.inf if self.stream is False or not table.places.files else MEMORY_BYTES
        if table.n_rows is not None and self.stream is False:
            check_dense(table.n_rows, len(request.features))
        if self.stream or 8 * (table.n_rows or 0) * (len(names) + 1) > self.budget:
            self.budget = -1
        pieces = iter(table.pieces(names))
        empty = partial(Chunk, pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), np.arange(0))
        first = self.first = next(pieces, empty)()
        self.unread: Iterator[Piece] | None = chain([lambda: first], pieces)

    def scan(self, plan: Plan) -> Tally:
        pieces = self.unread or self.table.pieces(plan.surveyed)
        self.unread, self.passes = None, self.passes + 1
        self.parts: list[Callable[[], Part]] = []
        self.sample = _Reservoir(min(SAMPLE_ROWS, SAMPLE_CELLS // len(plan.columns)))
        tally, size, scratch, held = Tally(), 0, Scratch(), []
        try:
            for part, found in track(
                imap(lambda piece: examine(plan, piece()), pieces), f"Pass {self.passes}"
            ):
                tally, size = tally + found, size + part.nbytes
                held.append(part)
                if self.stream is False:
                    check_dense(tally.n_kept, len(plan.features))
                while held and size > self.budget:
                    self.sample.add(held[0])
                    self.parts += [scratch.keep(held[0])] if self.table.n_rows is None else []
                    del held[0]
        finally:
            self.table.check()
        self.held = held
        return tally

    def rows(self, learnt: Learnt) -> Rows:
        plan, shape = learnt.plan, (learnt.n_rows, width_of(learnt.plan))
        roomy = max(2 * MEMORY_BYTES, 2 * sum(part.nbytes for part in self.held))
        if self.held and (self.stream is False or 8 * shape[0] * shape[1] <= roomy):
            if self.stream is False:
                check_dense(*shape)
            return _dense(plan, self.held, shape)
        parts = self.parts
        for part in self.held:  # the table is small, but not once its categories are expanded
            self.sample.add(part)
            parts.append(partial(part.take, slice(None)))
        if not parts:
            names = [column.name for column in plan.columns]
            parts = [
                partial(lambda piece: usable(plan, piece()), piece) for piece in self.table.pieces(names)
            ]
        pieces = [partial(lambda part: blocks(plan, part()), part) for part in parts]
        check = (lambda: None) if self.held else self.table.check
        return StreamedRows(pieces, shape, partial(self.sample.draw, plan), check, self.passes)


def _dense(plan: Plan, parts: list[Part], shape: tuple[int, int]) -> Rows:
    X, y, ids = np.empty(shape), np.empty(shape[0]), np.empty(shape[0], np.int64)
    w = np.empty(shape[0]) if len(plan.outcomes) > 1 else None

    def fill(job: tuple[int, Part]) -> None:
        at, part = job
        for block in blocks(plan, part):
            rows, at = slice(at, at + block.n), at + block.n
            X[rows], y[rows], ids[rows] = block.X, block.y, block.ids
            if w is not None:
                w[rows] = block.w

    starts = np.cumsum([0, *(len(part.ids) for part in parts)]).tolist()
    list(imap(fill, list(zip(starts, parts, strict=False))))
    return ArrayRows(X, y, w).map(partial(_labelled, ids))


def _labelled(ids: Ints, block: Block) -> Block:
    return block._replace(ids=ids[block.ids])


class _Reservoir:
    """The rows whose random numbers are lowest: an even sample, whatever the order and size of the parts."""

    def __init__(self, size: int) -> None:
        self.size, self.limit = size, 1.0
        self.parts: list[Part] = []

    def add(self, part: Part) -> None:
        self.parts.append(part.take(np.flatnonzero(uniform(part.ids) < self.limit)))
        if sum(len(part.ids) for part in self.parts) > 1.5 * self.size:
            self.parts, self.limit = self._lowest(self.size, 0)

    def _lowest(self, size: int, seed: int) -> tuple[list[Part], float]:
        numbers = [uniform(part.ids, seed) for part in self.parts]
        limit = float(np.partition(np.concatenate([*numbers, np.ones(size + 1)]), size)[size])
        parts = [part.take(u < limit) for part, u in zip(self.parts, numbers, strict=True)]
        return [part for part in parts if len(part.ids)], limit

    def draw(self, plan: Plan, size: int, seed: int) -> Block | None:
        held = sum(len(part.ids) for part in self.parts)
        if size > held and self.limit < 1:
            return None
        return Block.join(
            [block for part in self._lowest(min(size, held), seed)[0] for block in blocks(plan, part)]
        )
