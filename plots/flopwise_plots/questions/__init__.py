"""The report's sections, a module for each question that a buyer asks, in the page's order."""

from dataclasses import replace

from flopwise_plots.charts import RowChart, StackChart
from flopwise_plots.questions import (
    cards,
    communication,
    crossover,
    details,
    energy,
    limits,
    money,
    precision,
    speed,
)
from flopwise_plots.questions.survey import Section, Survey

_MOST_OPEN_ROWS = 40


def sections(survey: Survey) -> list[Section]:
    """Those that the rows have anything to say on."""
    found = [
        cards.section(survey),
        precision.section(survey),
        money.section(survey),
        energy.section(survey),
        crossover.section(survey),
        limits.section(survey),
        communication.section(survey),
        details.task_runtime(survey),
        details.section(survey),
    ]
    found = [speed.section(survey), *map(_without_walls, found)]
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
