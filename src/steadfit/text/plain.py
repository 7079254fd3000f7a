"""Plain text for terminals."""

from collections.abc import Sequence

from steadfit.core.wording import printable


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Cells in columns: the first `left` of them flush left, the rest flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if j < left else str.rjust for j in range(len(widths))]
    return "\n".join(
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    )
