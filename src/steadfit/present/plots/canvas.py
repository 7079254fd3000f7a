"""Figures: making them, and writing them as images or as an animation."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from PIL import Image

from steadfit.core.errors import UsageError
from steadfit.core.files import StrPath, write_file

SIZE = 6.4, 4.2  # inches
PANEL, PANEL_DPI = (4.9, 3.8), 170  # of a report: the labels can still be read at a phone's width
HEAVY = 150_000  # bytes of a picture; a dozen of these make 2.4 MB of HTML
FRAME, LAST_FRAME = 160, 1200  # milliseconds


def new_figure(width: float = SIZE[0], height: float = SIZE[1]) -> Figure:
    """A figure that pyplot does not know of."""
    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def new_axes(width: float = SIZE[0], height: float = SIZE[1]) -> Axes:
    return new_figure(width, height).add_subplot()


def pyplot_figure() -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(figsize=SIZE, layout="constrained")


class Replay(FuncAnimation):
    """An animation that is quick to save, because what stands still is drawn once.

    `show(step)` moves some artists of the figure, and returns them.
    """

    def __init__(self, figure: Figure, show: Callable[[int], Sequence[Artist]], steps: list[int]) -> None:
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # or the axes would shift from frame to frame
        super().__init__(figure, show, steps, interval=FRAME, repeat_delay=LAST_FRAME)
        self.figure, self.show, self.steps = figure, show, steps

    def gif(self) -> bytes:
        self.figure.canvas.draw()  # which starts the animation, or Matplotlib warns that it was never used
        figure, movers = self.figure, self.show(self.steps[0])
        for artist in movers:
            artist.set_visible(False)
        figure.savefig(still := io.BytesIO(), format="png", dpi=figure.dpi, bbox_inches=figure.bbox_inches)
        for artist in movers:
            artist.set_visible(True)
        ground, frames = Image.open(still).convert("RGBA"), []
        for step in self.steps:
            renderer = RendererAgg(ground.width, ground.height, figure.dpi)  # type: ignore[no-untyped-call]
            for artist in self.show(step):
                artist.draw(renderer)
            moving = Image.fromarray(np.asarray(renderer.buffer_rgba()))  # type: ignore[no-untyped-call]
            frames.append(_in_256_colours(Image.alpha_composite(ground, moving)))
        first, *rest = frames
        durations = [FRAME] * len(rest) + [LAST_FRAME]
        first.save(out := io.BytesIO(), "gif", save_all=True, append_images=rest, duration=durations, loop=0)
        return out.getvalue()


def _in_256_colours(image: Image.Image) -> Image.Image:
    return image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)


def panel(plot: Callable[..., Axes]) -> bytes:
    """A light PNG of `plot(ax=...)`. The canvas is read directly, as `savefig` would draw it twice."""
    canvas = FigureCanvasAgg(Figure(PANEL, PANEL_DPI, layout="constrained"))
    plot(ax=canvas.figure.add_subplot())
    pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.save(png := io.BytesIO(), "png", compress_level=4)
    if png.tell() > HEAVY:  # with 256 colours, a cloud of points takes a third of the bytes
        _in_256_colours(image).save(png := io.BytesIO(), "png")
    return png.getvalue()


def render(picture: Axes | Figure, format: str = "png", dpi: float = 150) -> bytes:
    """The bytes of an image of the whole figure."""
    figure = picture.get_figure(root=True)
    assert figure is not None
    if format not in (formats := figure.canvas.get_supported_filetypes()):
        raise UsageError(f"Cannot draw in the format {format!r}. Use one of {', '.join(formats)}.")
    buffer = io.BytesIO()
    undated: Any = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    figure.savefig(buffer, format=format, dpi=dpi, metadata=undated)
    return buffer.getvalue()


def save(picture: Axes | Figure | Replay, path: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Write all of the file or none, in the format of its suffix, and never over one of `inputs`."""
    suffix = Path(path).suffix.lower()
    if isinstance(picture, Replay) and suffix != ".gif":
        raise UsageError(f"An animation is saved as .gif, not as {str(path)!r}.")
    write_file(path, picture.gif() if isinstance(picture, Replay) else render(picture, suffix[1:]), inputs)
    return Path(path)
