"""The installed font that has a character, for pictures and the PDF. Without one, both would draw a box."""

from functools import cache

from matplotlib.font_manager import FontEntry, fontManager, get_font

# Last Resort draws a box for anything, a leading dot hides a font, and TeX's fonts have their own order.
NOT_FOR_TEXT = ("Last Resort", "LastResort", ".", "cm")


@cache
def font_with(character: str) -> FontEntry | None:
    return next((font for font in _text_fonts() if has_character(font.fname, character)), None)


def has_character(path: str, character: str) -> bool:
    try:
        return bool(get_font(path).get_char_index(ord(character)))
    except OSError:  # removed since Matplotlib listed it
        return False


@cache
def _text_fonts() -> list[FontEntry]:
    """Upright fonts, from the one that looks most like the rest of the text."""

    def unlikeness(font: FontEntry) -> tuple[bool, bool, bool, str]:
        return font.weight != 400, font.name != "DejaVu Sans", "Sans" not in font.name, font.name

    upright = (font for font in fontManager.ttflist if font.style == "normal")
    return sorted((font for font in upright if not font.name.startswith(NOT_FOR_TEXT)), key=unlikeness)
