"""The installed font that has a character, for pictures and the PDF. Without one, both would draw a box."""

from dataclasses import replace
from functools import cache

from matplotlib.font_manager import FontEntry, findfont, fontManager, get_font
from matplotlib.text import Text

# Last Resort draws a box for anything, a leading dot hides a font, and TeX's fonts have their own order.
NOT_FOR_TEXT = ("Last Resort", "LastResort", ".", "cm")


@cache
def font_with(character: str) -> FontEntry | None:
    return next((font for font in _text_fonts() if _has(font.fname, character)), None)


def borrow_fonts(text: Text, characters: str) -> list[str]:
    """Back up the font of `text` with others, for the characters that it lacks. Returns those none has."""
    own = findfont(text.get_fontproperties())
    lenders = {each: font_with(each) for each in sorted(set(characters)) if not _has(own, each)}
    families = [_family(font) for font in lenders.values() if font]
    text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    return [character for character, font in lenders.items() if font is None]


@cache
def _family(font: FontEntry) -> str:
    """The font stands in for its family's regular and bold: Matplotlib logs a warning if one is missing."""
    fontManager.ttflist += [replace(font, weight=400), replace(font, weight=700)]
    return font.name


def _has(path: str, character: str) -> bool:
    try:
        return bool(get_font(path).get_char_index(ord(character)))
    except OSError:  # removed since Matplotlib listed it
        return False


@cache
def _text_fonts() -> list[FontEntry]:
    """Upright fonts, from the one that looks most like the rest of the text."""
    usable = [f for f in fontManager.ttflist if f.style == "normal" and not f.name.startswith(NOT_FOR_TEXT)]
    return sorted(
        usable, key=lambda f: (f.weight != 400, f.name != "DejaVu Sans", "Sans" not in f.name, f.name)
    )
