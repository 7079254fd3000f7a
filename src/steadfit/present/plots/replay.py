"""An animation that is quick to save, because what stands still is drawn once."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from PIL import Image

FRAME, LAST_FRAME = 160, 1200  # milliseconds


class Replay(FuncAnimation):
    """`show(step)` moves some artists of the figure, and returns them."""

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
            frames.append(Image.alpha_composite(ground, moving).convert("RGB"))
        first, *rest = (frame.quantize(method=Image.Quantize.MAXCOVERAGE) for frame in frames)
        durations = [FRAME] * len(rest) + [LAST_FRAME]
        first.save(out := io.BytesIO(), "gif", save_all=True, append_images=rest, duration=durations, loop=0)
        return out.getvalue()
