"""Users' names as text: never read as mathematics or TeX, and never short of a character."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axis import Axis
from matplotlib.font_manager import findfont
from matplotlib.text import Text

from steadfit.core.wording import printable
from steadfit.present.fonts import font_with, has_character

RESPELT = "Characters that no installed font has are spelt as \\u codes."


def inscribe(text: Text, words: str) -> bool:
    """Set the words of `text`, borrowing from other fonts. Returns whether any had to be spelt out."""
    own, lines = findfont(text.get_fontproperties()), [printable(line) for line in words.split("\n")]
    lenders = {c: font_with(c) for c in sorted(set("".join(lines))) if not has_character(own, c)}
    spelt = {ord(c): ascii(c)[1:-1] for c, font in lenders.items() if font is None}
    if borrowed := list(dict.fromkeys(font.name for font in lenders.values() if font)):
        text.set_fontfamily([*text.get_fontfamily(), *borrowed])
    text.set(text="\n".join(lines).translate(spelt), parse_math=False, usetex=False)
    return bool(spelt)


def name_ticks(axis: Axis, names: Sequence[str], **style: Any) -> str:
    """Ticks at 0, 1, 2 and so on. Returns a note if any name had to be spelt out."""
    axis.set_ticks(range(len(names)), ["-"] * len(names), **style)
    texts = axis.get_majorticklabels()
    respelt = [inscribe(text, name) for text, name in zip(texts, names, strict=True)]
    for tick, name in zip(axis.get_major_ticks(), names, strict=True):
        inscribe(tick.label2, name)  # on the far side, should the user turn it on
    axis.set_ticklabels([text.get_text() for text in texts])
    return RESPELT * any(respelt)
