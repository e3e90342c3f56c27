"""A figure as journals take it: an exact width, no title, and text in a font that is embedded."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from flopwise.base.words import one_line
from flopwise_plots.canvas import Canvas, width_of

MM_AN_INCH = 25.4
EDGE = 0.04

KeyEntry = tuple[str, Mapping[str, Any]]
"""A label, and the look of its line."""

_DPI = 600
_KEY_SIZE, _KEY_LINE, _KEY_SAMPLE, _KEY_GAP = 8, 0.15, 0.3, 0.15
_LONGEST_LABEL = 120


class FlowedKey:
    """A legend whose entries follow each other like words. A long label is wrapped."""

    def __init__(self, entries: Sequence[KeyEntry], width: float) -> None:
        self._placed = []
        x, row = 0.0, 0
        for label, look in entries:
            lines = _wrapped(one_line(label, _LONGEST_LABEL), width - _KEY_SAMPLE)
            needed = _KEY_SAMPLE + width_of(lines[0], _KEY_SIZE) if len(lines) == 1 else width
            if x and x + needed > width:
                x, row = 0.0, row + 1
            self._placed.append((x, row, lines, look))
            x, row = x + needed + _KEY_GAP, row + len(lines) - 1
        self.height = (row + 1) * _KEY_LINE

    def draw(self, canvas: Canvas, left: float, top: float) -> None:
        for x, row, (first, *others), look in self._placed:
            y = top + (row + 0.5) * _KEY_LINE
            canvas.key(left + x, y, first, **look)
            for number, line in enumerate(others, 1):
                canvas.text(left + x + _KEY_SAMPLE, y + number * _KEY_LINE, line, size=_KEY_SIZE)


def _wrapped(label: str, width: float) -> list[str]:
    tries = (textwrap.wrap(label, letters) for letters in range(len(label), 0, -1))
    return next((ls for ls in tries if all(width_of(x, _KEY_SIZE) <= width for x in ls)), []) or [
        ""
    ]


class Plate(Canvas):
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.figure = Figure(figsize=(width, height))

    def text(self, x: float, y: float, text: str, **options: Any) -> None:
        self.figure.text(x / self.width, 1 - y / self.height, text, va="center", **options)

    def save(self, stem: Path) -> None:
        self.figure.savefig(f"{stem}.png", dpi=_DPI, pil_kwargs={"compress_level": 2})
        # Type 42 is TrueType. Many journals refuse matplotlib's usual Type 3.
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            self.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        svg = io.StringIO()
        self.figure.savefig(svg, format="svg", metadata={"Date": None})
        with_font = svg.getvalue().replace("</style>", f"{self._font_face()}</style>", 1)
        Path(f"{stem}.svg").write_text(with_font, encoding="utf-8")

    def _font_face(self) -> str:
        """A style rule with the letters that the figure uses."""
        options = subset.Options(hinting=False, layout_features=[])
        options.drop_tables += ["FFTM", "MATH", "GSUB", "GPOS", "GDEF", "kern"]
        font = subset.load_font(str(findfont(FontProperties())), options)
        cutter = subset.Subsetter(options)
        cutter.populate(text="".join(text.get_text() for text in self.figure.findobj(Text)))
        cutter.subset(font)
        subset.save_font(font, packed := io.BytesIO(), options)
        source = f"url(data:font/ttf;base64,{base64.b64encode(packed.getvalue()).decode()})"
        return f"@font-face{{font-family: '{FontProperties().get_name()}'; src: {source}}}"
