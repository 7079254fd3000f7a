"""Tables as CSV, in which a spreadsheet shows the user's text and never runs it."""

import io
import re
from pathlib import Path

import polars as pl

from steadfit.core.errors import UsageError
from steadfit.core.wording import printable

NOT_CSV = re.compile(r"\.(arrow|bz2|feather|gz|json|jsonl|mat|npy|ods|parq|parquet|pq|xls[bmx]?|xz|zip|zst)")
FORMULA = r"^(?:[\t\r]|[\s\p{C}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"  # with the full-width signs
_AMOUNT = r"[+-] ?\p{Sc}? ?[.,]?[0-9][0-9.,:' \xA0]*(?:[eE][+-]?[0-9]+)?"
NUMBER = rf"^ *(?:{_AMOUNT} ?[%°\p{{Sc}}]?[\p{{L}}/²³]{{0,10}}|-+) *$"  # with any unit; or dashes for a blank


def separator_for(output: str, subject: str) -> str:
    """By the file's suffix. `subject` starts the refusal of any other format."""
    suffix = Path(output).suffix.lower()
    if NOT_CSV.fullmatch(suffix):
        raise UsageError(f"{subject} written as CSV, not {suffix}. Name the output .csv or .tsv.")
    return "\t" if suffix == ".tsv" else ","


def as_typed(column: pl.Series) -> pl.Series:
    """A workbook holds every number as a float, and customer 1001 must not come back as 1001.0."""
    whole = column.dtype.is_float() and ((column == column.round()) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if whole else column


def csv_bytes(frame: pl.DataFrame, separator: str, header: bool, terminal: bool = False) -> bytes:
    text = io.BytesIO()
    names = [pl.DataFrame([frame.columns], orient="row")] if header else []
    for rows in (*names, frame):
        columns = [_writable(column).alias(str(j)) for j, column in enumerate(rows)]
        harmless = pl.DataFrame(columns).with_columns(defused(pl.col(pl.String)))
        if terminal:  # which would obey a cell's escape sequences
            harmless = harmless.with_columns(pl.col(pl.String).map_elements(printable, pl.String))
        harmless.write_csv(text, include_header=False, separator=separator)
    return text.getvalue()


def _writable(column: pl.Series) -> pl.Series:
    """Whatever is not a number, a truth value or a date becomes text."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)
    return column if kind.is_numeric() or kind.is_temporal() else column.cast(pl.String)


def defused(text: pl.Expr) -> pl.Expr:
    """An apostrophe makes a spreadsheet show text that it would otherwise run. Numbers need none."""
    runs = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    return pl.when(runs).then(pl.lit("'") + text).otherwise(text).name.keep()
