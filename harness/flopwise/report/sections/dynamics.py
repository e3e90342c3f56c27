"""How many nanoseconds of molecular dynamics does each device do in a day?"""

from flopwise.base.words import one_line
from flopwise.models.kernels import model_of
from flopwise.report.survey import ReportData, Section, sentence
from flopwise.report.views import throughput
from flopwise.results.selection import dynamics, headline, rate_text


def section(data: ReportData) -> Section:
    rows = dynamics(data.rows)
    usual = [(row.kernel, model_of(row).usual_workload) for row in rows]
    shown = [row for same in headline(rows, usual).values() for row in same]
    finding = ""
    if best := max(shown, key=lambda row: (row.own, row.ns_per_day), default=None):
        finding = sentence(
            f"{data.name(best)} does {rate_text(best)} of molecular dynamics on {best.extent:,} "
            f"atoms of water, in {one_line(best.precision.upper(), 8)}."
        )
    caption = "Whole steps of rigid water. `advise --kernel md` projects them to other cards."
    return Section(
        anchor="dynamics",
        label="ns/day",
        question="How fast is molecular dynamics?",
        finding=finding,
        rank=5,
        charts=throughput("dynamics", "Molecular dynamics", caption, rows, data.labels),
    )
