"""All of a figure's labels as one artist.

matplotlib lays out and renders each `Text` apart, for each format, and cuts a font to size for each
PDF. With some thousands of labels that is most of a report's time. Here an SVG gets real text, and
other formats get outlines put together from cached letters, so that a PDF needs no font at all.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, IdentityTransform
from numpy.typing import NDArray

_BASELINE = 0.33
"""How far below the middle of a line its baseline lies, in units of the font's size."""
_ALIGNMENTS = {"left": 0, "center": 0.5, "right": 1}
_WORTH_A_MARKER = 40


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    """Inches from the bottom left to its anchor, half-way up the line."""
    text: str
    size: float
    color: str
    ha: Literal["left", "center", "right"] = "left"
    weight: str = "normal"
    style: str = "normal"


@cache
def _font(weight: str, style: str, size: float) -> FontProperties:
    font = FontProperties(family=["sans-serif"], weight=weight, size=size)
    font.set_style("italic" if style == "italic" else "normal")
    return font


@cache
def _advance(letter: str, weight: str, style: str) -> float:
    """In units of the font's size. Between bars, the letter's margins count too."""
    font = _font(weight, style, 100)
    widths = [
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{letter}|", "||")
    ]
    return float(widths[0] - widths[1]) / 100


@cache
def _outline(letter: str, weight: str, style: str) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    vertices, codes = text_to_path.get_text_path(_font(weight, style, 100), letter)
    scaled = np.array(vertices, dtype=np.float64).reshape(-1, 2) / text_to_path.FONT_SCALE
    return scaled, np.array(codes, dtype=np.uint8)


def width_inches(text: str, size: float, weight: str = "normal", style: str = "normal") -> float:
    return sum(_advance(letter, weight, style) for letter in text) * size / 72


class Lettering(Artist):
    zorder = 10

    def __init__(self) -> None:
        super().__init__()
        self.labels: list[Label] = []
        self.format = "png"
        """That of the file about to be written."""

    def draw(self, renderer: RendererBase) -> None:
        dots_per_inch = float(np.asarray(renderer.points_to_pixels(72)))
        if self.format == "svg":
            self._write(renderer, dots_per_inch)
            return
        context = renderer.new_gc()
        context.set_linewidth(0)
        context.set_snap(False)
        to_dots = Affine2D().scale(dots_per_inch)
        for (letter, weight, style, size, colour), places in self._letters().items():
            vertices, codes = _outline(letter, weight, style)
            if not len(codes):
                continue
            shape, ink = Path(vertices * size / 72, codes), to_rgba(colour)
            # A PDF stores a marker's shape once. A PNG would round its place to a pixel.
            if self.format == "pdf" and len(places) >= _WORTH_A_MARKER:
                renderer.draw_markers(context, shape, to_dots, Path(places), to_dots, ink)
            else:
                copies = (vertices * size / 72 + np.array(places)[:, np.newaxis]).reshape(-1, 2)
                renderer.draw_path(context, Path(copies, np.tile(codes, len(places))), to_dots, ink)
        context.restore()

    def _write(self, renderer: RendererBase, dots_per_inch: float) -> None:
        # The SVG renderer reads the anchor from a Text, and any font then keeps to it.
        anchor = Text(transform=IdentityTransform())
        height = renderer.get_canvas_width_height()[1]
        context = renderer.new_gc()
        for label in self.labels:
            x, y = label.x * dots_per_inch, (label.y - _BASELINE * label.size / 72) * dots_per_inch
            anchor.set_position((x, y))
            anchor.set_horizontalalignment(label.ha)
            context.set_foreground(label.color)
            font = _font(label.weight, label.style, label.size)
            renderer.draw_text(context, x, height - y, label.text, font, 0, mtext=anchor)
        context.restore()

    def _letters(self) -> dict[tuple[str, str, str, float, str], list[tuple[float, float]]]:
        """Where each letter stands, by its look."""
        places = defaultdict(list)
        for label in self.labels:
            face, em = (label.weight, label.style), label.size / 72
            x = label.x - _ALIGNMENTS[label.ha] * width_inches(label.text, label.size, *face)
            for letter in label.text:
                places[letter, *face, label.size, label.color].append((x, label.y - _BASELINE * em))
                x += _advance(letter, *face) * em
        return places
