"""The history's page."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from flopwise_plots.charts import HistoryChart
from flopwise_plots.pages import write_page
from flopwise_plots.series import Series

_PANELS_PER_FIGURE, _MOST_PANELS = 8, 240


def write_history(series: Sequence[Series], out_dir: Path) -> Path:
    drawn = series[:_MOST_PANELS]
    figures = [
        HistoryChart(
            name=f"history-{number}",
            title="Time of one iteration, by commit",
            series=drawn[start : start + _PANELS_PER_FIGURE],
        )
        for number, start in enumerate(range(0, len(drawn), _PANELS_PER_FIGURE), 1)
    ]
    records = [
        {"case": one.name, "machine": one.machine, **asdict(point), "metric": one.metric}
        for one in series
        for point in one.points
    ]
    contents = {"series": series, "figures": figures, "left_out": len(series) - len(drawn)}
    return write_page("history", out_dir, figures, {"history": records}, **contents)
