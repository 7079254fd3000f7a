"""An even sample of a table, gathered while it is first read."""

import numpy as np

from steadfit.rows.base import uniform
from steadfit.tables.parsing import TypedChunk


class Reservoir:
    """Keeps at least the `size` rows whose random numbers are lowest, whatever the sizes of the chunks."""

    def __init__(self, size: int) -> None:
        self.size, self.limit = size, 1.0
        self.chunks: list[TypedChunk] = []

    def __len__(self) -> int:
        return sum(len(chunk.ids) for chunk in self.chunks)

    def add(self, chunk: TypedChunk) -> None:
        self.chunks.append(chunk.take(np.flatnonzero(uniform(chunk.ids) < self.limit)))
        if len(self) > 1.5 * self.size:
            self.chunks, self.limit = self._lowest(self.size, 0)

    def draw(self, size: int, seed: int) -> list[TypedChunk]:
        """`size` rows in order, or all the table has. Nothing if more are wanted than were kept."""
        return [] if size > len(self) and self.limit < 1 else self._lowest(min(size, len(self)), seed)[0]

    def _lowest(self, size: int, seed: int) -> tuple[list[TypedChunk], float]:
        numbers = [uniform(chunk.ids, seed) for chunk in self.chunks]
        limit = float(np.partition(np.concatenate([*numbers, [1.0]]), size)[size])
        chunks = [chunk.take(u < limit) for chunk, u in zip(self.chunks, numbers, strict=True)]
        return [chunk for chunk in chunks if len(chunk.ids)], limit
