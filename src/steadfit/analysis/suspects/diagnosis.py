"""Which cells of the flagged rows are at fault, and why.

A cell that its own column rules out is judged with the row's other such cells left blank, and so is the
rest of the row. That leaves cases with one fault each.
"""

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from steadfit.analysis.suspects.check import Check
from steadfit.analysis.suspects.company import are_on_a_bend, has_company
from steadfit.analysis.suspects.hypotheses import (
    BETWEEN_UNITS,
    CODED,
    FACTORS,
    NAMELESS,
    NO_FAULT,
    Frequencies,
    Hypotheses,
)
from steadfit.analysis.suspects.screen import Screen
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.parallel import imap

AT_ONCE = 2000  # rows
SHARP, VAGUE = 1 / 6, 0.75  # standard errors, beside the expected value
LIKELY, SURE = 0.75, 0.9  # the chance of a slip that may be undone: if the value is untrue, and if not
FLAGRANT = 20.0  # the score at which a second cell is sought in one case


class Diagnosis(NamedTuple):
    """One entry for each suspect cell."""

    row: Ints  # among the flagged rows
    column: Ints  # among the checked columns
    value: Floats
    expected: Floats
    score: Floats
    cause: Ints  # in CAUSES
    sure: Mask  # of that cause
    evident: Mask  # by a gap before the value, or by a cluster

    @classmethod
    def join(cls, parts: Iterable["Diagnosis"]) -> "Diagnosis":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, at: Ints | Mask) -> "Diagnosis":
        return Diagnosis(*map(itemgetter(at), self))


def diagnose(screen: Screen, table: Floats, names: list[str], n_rows: int) -> Diagnosis:
    """The suspects among the flagged rows of `table`, worst first. They are left blank in it."""
    indices = screen.columns.indices
    parts = list(imap(lambda rows: _cases(screen, table, rows), _parts(np.arange(len(table)))))
    rows, cases = map(np.concatenate, zip(*parts, strict=True))
    first = Hypotheses.of(Check(screen, cases[_parts(np.arange(len(cases)))[0]]))
    frequencies = Frequencies.of(first, len(cases), names, n_rows)

    def blamed(rows: Ints, cases: Floats, known: Hypotheses | None = None) -> Diagnosis:
        def part(at: Ints) -> Diagnosis:
            hypotheses = known if known and at[0] == 0 else Hypotheses.of(Check(screen, cases[at]))
            return _blame(hypotheses, frequencies, rows[at])

        return Diagnosis.join(imap(part, _parts(np.arange(len(rows)))))

    found = blamed(rows, cases, first)
    found = found.take(np.unique(found.row * len(names) + found.column, return_index=True)[1])  # once each
    found = found.take(~_are_true(found, screen, table, n_rows))
    table[found.row, indices[found.column]] = np.nan

    # Two wrong cells that their columns can hold share one case. The second shows once the first is blank.
    again = np.unique(found.row[(found.cause == NAMELESS) & (found.score > FLAGRANT)])
    if len(again := again[~screen.columns.exempt(table[again]).all(axis=1)]):
        more = blamed(again, table[again])
        found = Diagnosis.join([found, more.take(more.score > FLAGRANT)])
        table[found.row, indices[found.column]] = np.nan

    # No suspect may help to predict another.
    for at in _parts(np.flatnonzero(np.bincount(found.row, minlength=1)[found.row] > 1)):
        expected = Check(screen, table[found.row[at]]).expected
        found.expected[at] = expected[found.column[at], np.arange(len(at))]
    return found.take(np.lexsort([found.row, -found.score]))


def _parts(rows: Ints) -> list[Ints]:
    """Each is small enough to work on at once, and an even sample of all."""
    count = -(-len(rows) // AT_ONCE)
    return [rows[start::count] for start in range(count)]


def _cases(screen: Screen, table: Floats, rows: Ints) -> tuple[Ints, Floats]:
    """The row of each case, and its cells: a copy with at most one impossible cell, the others blank."""
    whole = check = Check(screen, table[rows])
    indices = screen.columns.indices
    for _ in range(2):  # an impossible cell may have explained another
        if check.impossible.any():
            rest = check.table.copy()
            rest[:, indices] = np.where(check.impossible, np.nan, check.values).T
            check = Check(screen, rest)
    columns, at = np.nonzero(np.isnan(check.values) & ~np.isnan(whole.values))
    singles, flagged = check.table[at], np.flatnonzero(check.flagged | ~whole.impossible.any(axis=0))
    singles[np.arange(len(at)), indices[columns]] = whole.values[columns, at]
    return rows[np.append(at, flagged)], np.vstack([singles, check.table[flagged]])


def _blame(hypotheses: Hypotheses, frequencies: Frequencies, rows: Ints) -> Diagnosis:
    """The likeliest column of each case that is suspect, and the cause if there are grounds for one."""
    check, posterior, cases = hypotheses.check, frequencies.posterior(hypotheses), np.arange(len(rows))
    slot = posterior[..., :NO_FAULT].sum(axis=2).argmax(axis=1)
    column, chances = hypotheses.column[cases, slot], posterior[cases, slot]
    chances[:, NO_FAULT] = posterior[..., NO_FAULT].sum(axis=1)
    cause, cell = np.minimum(chances.argmax(axis=1), NAMELESS), (column, cases)
    value, expected, is_outside = check.values[cell], check.expected[cell], check.outside[cell]
    error, shared = np.array([cells.in_units[1] for cells in check.cells])[cell], check.shared[cell]

    # Some factor fits any rare value by chance. So a slip needs a cluster, a name that suggests it, or
    # two of: a gap before the value, a sharp expectation, and a factor that no heavy tail reaches.
    is_sharp, is_hinted = error < SHARP * np.abs(expected), frequencies.is_hinted(column, cause)
    has_grounds = is_hinted | (np.sum([is_outside, is_sharp, ~BETWEEN_UNITS[cause]], axis=0) >= 2)
    has_grounds = (has_grounds & (error < VAGUE * np.abs(expected))) | (shared > 0.5)
    mended = check.changed(cases, column, np.where(cause < CODED, value / FACTORS[cause], expected))
    is_slip = (cause < CODED) & has_grounds & _is_in_line(mended, column)
    runner_up, best = np.sort(chances[:, :NAMELESS], axis=1)[:, -2:].T
    has_cause = (is_slip | (cause == CODED)) & (best > 1.5 * runner_up)
    # A lone value that its column can hold may be true, however well a factor fits it.
    is_untrue = is_outside | (check.impossible[cell] & is_sharp & (FACTORS[cause] > 1)) | is_hinted
    # Nor is a cluster proof of a small factor in a noisy column, where it blends with the true tail.
    is_proven = (shared > SURE) & (is_sharp | ~BETWEEN_UNITS[cause])
    is_sure = has_cause & ((is_untrue & (best > LIKELY)) | (is_proven & (best > SURE)))

    # Short of the limits, a tail towards 0 is easily taken for any divisor.
    is_gross = has_cause & (FACTORS[cause] >= 10)
    is_suspect = check.beyond | ((chances[:, NO_FAULT] < 0.5) & ((check.shared > 0.5).any(axis=0) | is_gross))
    cause, is_evident = np.where(has_cause, cause, NAMELESS), is_outside | (shared > 0.5)
    found = Diagnosis(rows, column, value, expected, hypotheses.score, cause, is_sure, is_evident)
    return found.take(is_suspect)


def _is_in_line(mended: Check, column: Ints) -> Mask:
    """Whether the mended cell is an ordinary one, in a row that is no longer suspect."""
    limit = -stdtrit(np.maximum(mended.screen.relations.dof, 1), 0.0005)[column]
    scores = np.maximum(np.abs(mended.z), np.abs(mended.alone) - 0.5)[column, np.arange(len(column))]
    is_in_line: Mask = (scores < limit) & ~mended.beyond
    return is_in_line


def _are_true(found: Diagnosis, screen: Screen, table: Floats, n_rows: int) -> Mask:
    """The suspects that have no cause and do have company."""
    are_true, nameless = np.zeros(len(found.row), bool), found.cause == NAMELESS
    columns = screen.columns.checked
    for k in np.unique(found.column[nameless]):
        at = np.flatnonzero(nameless & (found.column == k))
        are_true[at] = are_on_a_bend(found.score[at], table[found.row[at]], [*columns[:k], *columns[k + 1 :]])
        at = at[~found.evident[at]]
        are_true[at] |= has_company(found.value[at], found.score[at], bool(screen.irregular[k]), n_rows)
    return are_true
