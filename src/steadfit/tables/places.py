"""Row labels, and the words that lead a user to a row."""

from collections.abc import Callable
from dataclasses import dataclass

FILE_STRIDE = 1 << 36  # a row's label is its line plus this much for each earlier file

Place = Callable[[int], str]  # words for a row's id


@dataclass(frozen=True)
class Places:
    files: tuple[str, ...] = ()
    word: str = "row"  # "line" in text

    def line(self, label: int) -> int:
        return int(label) % FILE_STRIDE if len(self.files) > 1 else int(label)

    def __call__(self, label: int) -> str:
        file = f" of {self.files[label // FILE_STRIDE]}" if len(self.files) > 1 else ""
        return f"{self.word} {self.line(label)}{file}"
