"""Rows, with the names and notes that go with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from steadfit.core.caching import once
from steadfit.data.encoding import Encoding
from steadfit.data.values import ColumnRows, built, chosen, recovered
from steadfit.rows import ArrayRows, Block, Rows
from steadfit.tables.places import Places

if TYPE_CHECKING:
    from steadfit.tables.sources.opening import Opener


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    encoding: Encoding
    n_dropped: int = 0
    notes: tuple[str, ...] = ()  # what was decided or left out while reading
    places: Places = field(default_factory=Places)
    roles: Mapping[str, str] = field(default_factory=dict)  # the column behind each of `Block.extras`
    origin: tuple[Rows, Rows] | None = None  # values and the rows built from them, unless the terms are plain
    opener: "Opener | None" = None  # of the files, if any were read
    header: Mapping[str, str] = field(default_factory=dict)  # each of a table's columns, and any role of it

    @property
    def sources(self) -> tuple[str, ...]:
        """The files read, which no output may replace."""
        return self.places.files

    def place(self, label: int) -> str:
        """Words for one of `Block.ids`: "line 203", "line 7 of b.csv" or "row 5"."""
        return self.places(label)

    def line(self, label: int) -> int:
        """The number in `place`. It is the label itself unless several files were read."""
        return self.places.line(label)

    @once
    def values(self) -> Rows:
        """The same rows before terms and the target's transform: a dense column for each input.

        It holds numbers with NaN for blanks, or level codes with BLANK.
        """
        encoding = self.encoding
        if self.origin is None:
            values = self.rows.map(partial(recovered, encoding), len(encoding.inputs))
        elif self.origin[1] is self.rows:
            return self.origin[0]
        else:  # some of the rows have been put in place of all
            ids = np.concatenate(self.rows.reduce(lambda block: [block.ids]))
            values = self.origin[0].where(lambda block: np.isin(block.ids, ids))
        return ColumnRows.of(values.collect()) if self.rows.in_memory else values

    def encoded(
        self, model: str | Encoding, learn_from: Block | None = None, learn: bool = True
    ) -> "Dataset":
        """Another model of the same rows, from a formula or an Encoding on some of the same inputs.

        Its terms learn from all the rows, or from a block of `values`; or keep the state that they have.
        """
        encoding = self.encoding.with_formula(model) if isinstance(model, str) else model
        names = [each.name for each in self.encoding.inputs]
        if learn:
            training = self.values if learn_from is None else ArrayRows.of(learn_from)
            encoding = encoding.learn(training, names, self.places)
        return self.with_values(self.values, encoding)

    def learnt(self, n_rows: int) -> "Dataset":
        """From a Dataset as it is first read, whose rows are still values."""
        dataset = self.with_values(self.rows, self.encoding.learn(self.rows, place=self.places), n_rows)
        is_reversible = not (self.encoding.needs_learning or self.encoding.absorbed)
        return replace(dataset, origin=None) if is_reversible else dataset

    def with_values(self, values: Rows | Block, encoding: Encoding, n_rows: int = 0) -> "Dataset":
        """Rows built by a learnt Encoding from values that have this table's inputs."""
        values = ColumnRows.of(values) if isinstance(values, Block) else values
        n_rows = n_rows or getattr(values, "n", 0) or values.reduce(lambda block: block.n)
        position = {each.name: j for j, each in enumerate(self.encoding.inputs)}
        values = chosen(values, [position[each.name] for each in encoding.inputs])
        rows = built(values, encoding, n_rows)
        return replace(self, rows=rows, encoding=encoding, origin=(values, rows))
