"""The fonts of the PDF, and which characters they have. Typst draws a missing one as a blank box."""

import shutil
from pathlib import Path

import matplotlib
import typst
from matplotlib.ft2font import FT2Font

from steadfit.core.caching import once

OWN = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")  # come with Matplotlib, and back up Typst's own


class Fonts:
    """The system's fonts are looked at only for a character that ours lack."""

    def __init__(self, folder: Path) -> None:
        source = Path(matplotlib.get_data_path(), "fonts", "ttf")
        for name in OWN:
            shutil.copy(source / name, folder)
        self.folder, self.own, self.borrowed = folder, _characters(str(source / OWN[0])), False

    def can_print(self, character: str) -> bool:
        if ord(character) in self.own:
            return True
        self.borrowed |= ord(character) in self._system
        return ord(character) in self._system

    def for_typst(self) -> typst.Fonts:
        return typst.Fonts(include_system_fonts=self.borrowed, font_paths=[str(self.folder)])

    @once
    def _system(self) -> set[int]:
        """A last-resort font claims every character, and draws a box for each."""
        fonts = typst.Fonts(include_embedded_fonts=False).fonts()
        real = (font for font in fonts if "lastresort" not in font.family.lower().replace(" ", ""))
        return set().union(*map(_characters, {font.path for font in real if font.path}))


def _characters(path: str) -> set[int]:
    return set(FT2Font(path).get_charmap())
