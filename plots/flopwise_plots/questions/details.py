"""Sections for those who write the kernels, more than for those who buy the cards."""

from flopwise_plots import avalanche, starpu
from flopwise_plots.questions.survey import Section, Survey


def task_runtime(survey: Survey) -> Section:
    return Section(
        anchor="starpu",
        label="StarPU",
        question="Would a task runtime be faster?",
        charts=starpu.charts(survey.rows, survey.labels),
    )


def section(survey: Survey) -> Section:
    tracked = [row for row in survey.rows if row.series and not starpu.is_task_graph(row)]
    return Section(
        anchor="details",
        label="Variants",
        question="Variants and physics",
        folded=[*survey.views("variants"), *avalanche.charts(tracked, survey.labels)],
    )
