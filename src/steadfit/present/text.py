"""Plain text for terminals."""

from collections.abc import Sequence


def printable(text: object) -> str:
    """A user's text with line breaks, escape codes and other invisible characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def joined(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Cells in columns: the first `left` of them flush left, the rest flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if j < left else str.rjust for j in range(len(widths))]
    return "\n".join(
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    )
