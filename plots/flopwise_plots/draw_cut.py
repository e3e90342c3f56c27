"""Draws a cut through a field map: its potential beside its materials."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from flopwise_plots import canvas

_MATERIALS = {
    "no element": "#bdbdbd",
    "gas": "#ffffff",
    "dielectric": "#f0e442",
    "conductor": "#d55e00",
}
_CONDUCTOR = 2


def draw_cut(
    path: Path,
    point_um: Sequence[float],
    *cut: Sequence[float],
) -> None:
    """`cut` is its extent, and by rows the potentials and the materials, which count from -1."""
    (left, right, bottom, top), volts, materials = cut
    side, extent = math.isqrt(len(volts)), (left, right, bottom, top)
    kinds = np.reshape(materials, (side, side))
    potential = np.ma.masked_where(kinds < 0, np.reshape(volts, (side, side)))
    with canvas.style():
        figure = Figure((9, 4.8), layout="constrained")
        first, second = figure.subplots(1, 2, sharey=True)
        image = first.imshow(potential, origin="lower", extent=extent, cmap="cividis")
        first.contour(
            np.ma.masked_where(kinds == _CONDUCTOR, potential),
            24,
            origin="lower",
            extent=extent,
            colors="w",
            linewidths=0.4,
            linestyles="solid",
        )
        figure.colorbar(image, ax=first, label="V", shrink=0.8)
        colours = ListedColormap(list(_MATERIALS.values()))
        second.imshow(
            kinds, colours, origin="lower", extent=extent, vmin=-1.5, vmax=2.5, interpolation="none"
        )
        keys = [Patch(fc=colour, ec=canvas.GREY, label=name) for name, colour in _MATERIALS.items()]
        second.legend(handles=keys, loc="upper right")
        for axes, title in ((first, "Potential"), (second, "Materials")):
            axes.plot(point_um[0], point_um[2], "+", color=canvas.COLOURS[3], ms=10, mew=1.5)
            axes.set(title=f"{title} at y = {point_um[1]:g} µm", xlabel="x, µm")
        first.set_ylabel("z, µm")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
