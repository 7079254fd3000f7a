"""Users' names as text: never read as mathematics or TeX, and never short of a character."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.text import Text

from steadfit.present.text import printable

RESPELT = "Characters that no installed font has are spelt as \\u codes."


def inscribe(text: Text, words: str) -> bool:
    """Set the words of `text`, borrowing from other fonts. Returns whether any had to be spelt out."""
    own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    lines = [printable(line) for line in words.split("\n")]
    lenders = {c: _family_with(c) for c in sorted(set("".join(lines))) if not own.get_char_index(ord(c))}
    spelt = {ord(c): ascii(c)[1:-1] for c, family in lenders.items() if family is None}
    if borrowed := list(dict.fromkeys(family for family in lenders.values() if family)):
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


def short(name: object, most: int = 90) -> str:
    """One line of at most that many characters. The middle goes, since names often differ at the end."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most * 2 // 3 - 1]}…{text[-(most // 3) :]}"


@cache
def _family_with(character: str) -> str | None:
    for family in _families():
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if font_manager.get_font(path).get_char_index(ord(character)):
            return family
    return None


def _families() -> Iterable[str]:
    """Upright text fonts. Last Resort draws a box for anything, and TeX's fonts have their own order."""
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400
    }
    usable = (name for name in names if not name.startswith(("Last Resort", "LastResort", ".", "cm")))
    return sorted(usable, key=lambda name: ("Sans" not in name, name))
