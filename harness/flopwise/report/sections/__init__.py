"""The report's sections, a module for each question that a buyer asks, in the page's order."""

from dataclasses import replace

from flopwise.report.sections import (
    cards,
    communication,
    crossover,
    details,
    dynamics,
    energy,
    limits,
    money,
    precision,
    speed,
)
from flopwise.report.survey import ReportData, Section
from flopwise_plots.charts import RowChart, StackChart

_MOST_OPEN_ROWS = 40


def sections(data: ReportData) -> list[Section]:
    """Those that the rows have anything to say on."""
    found = [
        dynamics.section(data),
        cards.section(data),
        precision.section(data),
        money.section(data),
        energy.section(data),
        crossover.section(data),
        limits.section(data),
        communication.section(data),
        details.task_runtime(data),
        details.section(data),
    ]
    found = [speed.section(data), *map(_without_walls, found)]
    return [section for section in found if section.finding or section.charts or section.folded]


def _without_walls(section: Section) -> Section:
    """With many machines, a figure that would fill several screens is folded too."""
    tall = [
        chart
        for chart in section.charts
        if isinstance(chart, RowChart | StackChart) and len(chart.rows) > _MOST_OPEN_ROWS
    ]
    charts = [chart for chart in section.charts if all(chart is not one for one in tall)]
    return replace(section, charts=charts, folded=[*tall, *section.folded])
