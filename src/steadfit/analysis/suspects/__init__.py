"""`sf.outliers`: the cells that look wrong, and their likely causes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from steadfit.analysis.suspects.categories import WRITTEN_LEVELS
from steadfit.analysis.suspects.causes import undone
from steadfit.analysis.suspects.check import Check
from steadfit.analysis.suspects.diagnosis import diagnose
from steadfit.analysis.suspects.hypotheses import CAUSES
from steadfit.analysis.suspects.layout import Layout, as_table
from steadfit.analysis.suspects.result import Outliers
from steadfit.analysis.suspects.screen import Screen
from steadfit.analysis.suspects.selection import sample, sample_size, without
from steadfit.analysis.suspects.suspect import Group, Suspect
from steadfit.analysis.training import read_with_blanks
from steadfit.core.errors import DataError
from steadfit.core.parallel import serial_blas
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.fitting import fit_problem
from steadfit.models.preparing import problem_of
from steadfit.neighbors import Compact
from steadfit.rows import Block
from steadfit.rows.memory import BLOCK_CELLS

__all__ = ["Group", "Outliers", "Suspect", "outliers"]

MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # of the sample that is learnt from


def outliers(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss = "mse",
    **reading: Any,
) -> Outliers:
    """Find the cells that look wrong, worst first, each with what was expected and any likely cause.

    The data is never changed. `loss` and `weights` apply to the fits with and without the suspects;
    in the search, every row whose weight is not 0 counts once.
    """
    loss = as_loss(loss)
    dataset = read_with_blanks(data, target, features=features, weights=weights, caller=outliers, **reading)
    layout = Layout.of(dataset)
    compact = layout.compact
    width = _width_written_out(compact)
    whole = fit_problem(dataset, problem_of(dataset), loss)
    without_target = _without_target(dataset, layout, data, target)
    with serial_blas():
        # Rows with no target may be of another kind, such as a panel's first year, so learn from them too.
        drawn = sample(layout.rows, compact, whole.n_rows)
        stride = 1 + max(whole.n_rows - 1, dataset.n_dropped - 1) // drawn.n
        drawn = _joined([drawn, *(block.take(np.arange(0, block.n, stride)) for block in without_target())])
        screen = Screen.learn(as_table(drawn), layout, whole.n_rows)
        flag = partial(_flagged, screen, width)
        flagged = _joined([*layout.rows.reduce(flag), *chain.from_iterable(map(flag, without_target()))])
        suspects = _suspects(dataset, layout, screen, flagged, whole.n_rows) if flagged.n else ()
    fitted_ids = set(flagged.ids[~np.isnan(flagged.y)].tolist())
    in_fit = tuple(suspect for suspect in suspects if suspect.id in fitted_ids)
    ids = np.unique([suspect.id for suspect in in_fit])
    if len(ids) == whole.n_rows:
        return Outliers((), (), whole, whole, dataset, (data, target))
    rest = replace(dataset, rows=without(dataset.rows, ids))
    refitted = fit_problem(rest, problem_of(rest), loss) if in_fit else whole
    return Outliers(suspects, in_fit, whole, refitted, dataset, (data, target))


def _width_written_out(compact: Compact) -> int:
    """At most. The other columns are levels, held for each level of the largest category and not each row."""
    n_levels = int(compact.n_levels.max(initial=1)) or 1
    width = compact.n_columns - (n_levels - 1)
    written = min(width, WRITTEN_LEVELS * len(compact))
    held = max(sample_size(compact) * written / max(width, 1), 3 * n_levels)  # for each column
    if width > (most := min(MAX_COLUMNS, int(MAX_CELLS / held))):
        besides = " besides those of its largest category" if width < compact.n_columns else ""
        raise DataError(f"X has {width:,} columns{besides}; outliers are sought in up to {most:,}.")
    return written


def _without_target(
    dataset: Dataset, layout: Layout, data: Any, target: Any
) -> Callable[[], Iterable[Block]]:
    """What gives the rows that have no target. Those of a streamed table are read again each time."""
    if not dataset.n_dropped:
        return list
    from steadfit.analysis.suspects.source import rows_without_target  # and with it Polars

    def read() -> Iterable[Block]:
        return map(layout.recoded, rows_without_target(dataset, data, target))

    return list(read()).copy if dataset.rows.in_memory else read


def _joined(blocks: list[Block]) -> Block:
    """In the order of the table."""
    rows = Block.join([block._replace(w=None, extras={}) for block in blocks])
    return rows.take(rows.ids.argsort()) if len(blocks) > 1 else rows


def _flagged(screen: Screen, width: int, block: Block) -> list[Block]:
    pieces = np.array_split(as_table(block), 1 + block.n * (width + 1) // (2 * BLOCK_CELLS))
    return [block.take(np.concatenate([Check(screen, piece).flagged for piece in pieces]).nonzero()[0])]


def _suspects(
    dataset: Dataset, layout: Layout, screen: Screen, flagged: Block, n_rows: int
) -> tuple[Suspect, ...]:
    fields = [layout.fields[j] for j in screen.columns.indices]
    found = diagnose(screen, as_table(flagged), [field.name for field in fields], n_rows)

    @cache
    def cause_and_factor(k: int, why: int) -> tuple[str | None, float | None]:
        cause, typical = CAUSES[why], screen.columns.checked[k].forms[0].centre
        return (cause.describe(fields[k], typical), cause.factor) if cause else (None, None)

    suspects = []
    entries = flagged.ids[found.row], *found[1:-1]
    for label, k, value, expected, score, why, sure in zip(*(each.tolist() for each in entries), strict=True):
        where, (cause, factor) = (dataset.line(label), dataset.place(label)), cause_and_factor(k, why)
        repair = undone(value, factor) if sure and factor else None
        suspects.append(Suspect(label, *where, fields[k].name, value, expected, score, cause, factor, repair))
    return tuple(suspects)
