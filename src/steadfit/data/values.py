"""Values are rows before any term is built: one column of numbers or level codes for each input."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.parallel import imap
from steadfit.data.encoding import Encoding
from steadfit.rows import ArrayRows, Block, Dense, Design, Rows, add
from steadfit.rows.block import Extras
from steadfit.rows.design import Stacked
from steadfit.rows.design.base import Selection
from steadfit.rows.memory import block_rows
from steadfit.rows.streamed import check_size

T = TypeVar("T")

HELD_BYTES = 100 << 20  # a design is held if it is no larger than this, or than twice its values
PLAIN_BYTES = 640 << 20  # the same for plain terms, which take longer to build than a pass does


def as_values(columns: Sequence[NDArray[Any]], n_rows: int) -> Stacked:
    """The columns as a Design, without a copy."""
    parts = [Dense(np.empty((n_rows, 0))), *(Dense(x[:, None]) for x in columns)]
    return Stacked(parts, [np.arange(0), *np.arange(len(columns))[:, None]])


def columns_of(block: Block) -> list[NDArray[Any]]:
    parts = block.design.parts if isinstance(block.design, Stacked) else [block.design]
    return [column for part in parts for column in part.dense().T]


class ColumnRows(ArrayRows):
    """Values in one array for each column, such as a frame's own. Only a block at a time is copied."""

    def __init__(
        self,
        columns: Sequence[NDArray[Any]],
        y: NDArray[Any],
        w: Floats | None,
        ids: Ints | None,
        extras: Extras,
    ) -> None:
        self.columns = columns
        super().__init__(as_values(columns, len(y)), y, w, ids, extras)

    @classmethod
    def of(cls, block: Block) -> "ColumnRows":
        return cls(list(np.asfortranarray(block.X).T), *block[1:])

    @classmethod
    def joined(cls, blocks: list[Block]) -> "ColumnRows":
        """A copy, even of one block, whose arrays may be the user's own."""
        each = imap if len(blocks) > 1 else map
        columns = list(each(np.concatenate, list(zip(*map(columns_of, blocks), strict=True))))
        rest = [block._replace(design=Dense(np.empty((block.n, 0)))) for block in blocks]
        return cls(columns, *Block.join([rest[0].take(slice(0)), *rest])[1:])

    def _design(self, rows: Selection) -> Design:
        return Dense(self.design.take(rows).dense())


def chosen(values: Rows, positions: list[int]) -> Rows:
    """Only these columns, in this order."""
    if positions == list(range(values.n_columns)):
        return values
    if isinstance(values, ColumnRows):
        columns = [values.columns[j] for j in positions]
        return ColumnRows(columns, values.y, values.w, values.ids, values.extras)
    return values.map(partial(_chosen, positions), len(positions))


def _chosen(positions: list[int], block: Block) -> Block:
    return block._replace(design=Dense(block.X[:, positions]))


def recovered(encoding: Encoding, block: Block) -> Block:
    """The values behind a block of plain terms."""
    if not encoding.columns:
        return block._replace(design=Dense(block.X))
    columns = np.array(encoding.values(block.design), np.float64).reshape(-1, block.n)
    return block._replace(design=Dense(columns.T))


def built(values: Rows, encoding: Encoding, n_rows: int) -> Rows:
    """The rows of a model. A large design is not held, but built anew in each pass."""
    if not isinstance(values, ColumnRows):
        return BuiltRows(values, encoding, n_rows)
    room = max((PLAIN_BYTES if encoding.is_plain else HELD_BYTES) / 8 / n_rows, 2 * values.n_columns)  # a row
    if encoding.n_columns > room and (rows := BuiltRows(values, encoding, n_rows)).n_held > room:
        return rows
    y = encoding.transform.forward(np.asarray(values.y, np.float64))
    design = _design(encoding, encoding.is_coded(n_rows), values.columns, len(y))
    return ArrayRows(design, y, values.w, values.ids, values.extras)


class BuiltRows(Rows):
    def __init__(self, values: Rows, encoding: Encoding, n_rows: int) -> None:
        self.values, self.n, self.coded = values, n_rows, encoding.is_coded(n_rows)
        self.n_columns, self.in_memory = encoding.n_columns, values.in_memory
        empty = _design(encoding, self.coded, [np.empty(0)] * values.n_columns, 0)
        self.n_stored = max(encoding.n_stored, empty.n_stored)
        self.n_held = self.n_stored - empty.n_stored + empty.n_held
        self.block_rows = block_rows(empty)
        self.build = partial(_block, encoding, self.coded)

    @property
    def passes(self) -> int:
        """Over a streamed table so far."""
        return getattr(self.values, "passes", 0)

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        build, size = self.build, self.block_rows

        def in_pieces(values: Block) -> T:
            return reduce(merge, (function(build(piece)) for piece in pieces(values, size)))

        return self.values.reduce(in_pieces, merge)

    def sample(self, size: int, seed: int = 0) -> Block:
        check_size(min(size, self.n), self.n_stored)
        return self.build(self.values.sample(size, seed))

    def collect(self) -> Block:
        return self.sample(self.n)


def pieces(block: Block, size: int) -> Iterator[Block]:
    count = -(-block.n // size)
    return (block.take(slice(block.n * k // count, block.n * (k + 1) // count)) for k in range(count))


def _block(encoding: Encoding, coded: bool, values: Block) -> Block:
    design = _design(encoding, coded, columns_of(values), values.n)
    return values._replace(design=design, y=encoding.transform.forward(values.y))


def _design(encoding: Encoding, coded: bool, columns: Sequence[NDArray[Any]], n_rows: int) -> Design:
    pairs = zip(encoding.inputs, columns, strict=True)
    typed = [x if field.levels else np.ascontiguousarray(x, np.float64) for field, x in pairs]
    return encoding.design(typed, n_rows, coded).as_float()
