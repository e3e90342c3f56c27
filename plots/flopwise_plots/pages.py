"""Writes a page with its figures and their CSV files."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from flopwise.base.sheets import Sheet, write_records
from flopwise_plots import (
    canvas,
    charts,
    draw_fleet,
    draw_history,
    draw_lines,
    draw_physics,
    draw_roofs,
    draw_rows,
    draw_scaling,
    draw_stacks,
)
from flopwise_plots.writing import write_files

_DRAW: Mapping[type[charts.Chart], Callable[[Any], canvas.Canvas]] = {
    charts.RowChart: draw_rows.draw,
    charts.StackChart: draw_stacks.draw,
    charts.RoofChart: draw_roofs.draw,
    charts.LineChart: draw_lines.draw,
    charts.GainChart: draw_physics.draw_gain,
    charts.TrackChart: draw_physics.draw_tracks,
    charts.ScalingChart: draw_scaling.draw,
    charts.PlateChart: draw_scaling.draw_plate,
    charts.FleetChart: draw_fleet.draw,
    charts.HistoryChart: draw_history.draw,
}


def draw(chart: charts.Chart) -> canvas.Canvas:
    return _DRAW[type(chart)](chart)


def write_page(
    kind: str,
    out_dir: Path,
    figures: Sequence[charts.Chart],
    sheets: Mapping[str, Sheet],
    /,
    **contents: object,
) -> Path:
    """Fill the template KIND.html with `contents`. Figures and sheets go by their names."""
    largest_first = sorted(figures, key=lambda chart: -len(chart.points))
    writers = [partial(_save, chart) for chart in largest_first]
    writers += [partial(_save_sheet, name, sheet) for name, sheet in sheets.items()]
    return write_files(kind, out_dir, writers, **contents)


def _save_sheet(name: str, sheet: Sheet, folder: Path) -> None:
    write_records(folder / f"{name}.csv", sheet)


def _save(chart: charts.Chart, folder: Path) -> None:
    draw(chart).save(folder / chart.name)
