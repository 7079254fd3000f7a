"""An even sample of a table, gathered while it is first read."""

import numpy as np

from steadfit.rows.base import uniform
from steadfit.tables.part import Part


class Reservoir:
    """Keeps at least the `size` rows whose random numbers are lowest, whatever the sizes of the parts."""

    def __init__(self, size: int) -> None:
        self.size, self.limit = size, 1.0
        self.parts: list[Part] = []

    def __len__(self) -> int:
        return sum(len(part.ids) for part in self.parts)

    def add(self, part: Part) -> None:
        self.parts.append(part.take(np.flatnonzero(uniform(part.ids) < self.limit)))
        if len(self) > 1.5 * self.size:
            self.parts, self.limit = self._lowest(self.size, 0)

    def draw(self, size: int, seed: int) -> list[Part]:
        """`size` rows in order, or all the table has. Nothing if more are wanted than were kept."""
        return [] if size > len(self) and self.limit < 1 else self._lowest(min(size, len(self)), seed)[0]

    def _lowest(self, size: int, seed: int) -> tuple[list[Part], float]:
        numbers = [uniform(part.ids, seed) for part in self.parts]
        limit = float(np.partition(np.concatenate([*numbers, [1.0]]), size)[size])
        parts = [part.take(u < limit) for part, u in zip(self.parts, numbers, strict=True)]
        return [part for part in parts if len(part.ids)], limit
