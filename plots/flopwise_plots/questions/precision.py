"""What FP64 costs in time, beside what FP32 costs in accuracy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flopwise_plots.charts import Chart, Point, RowChart
from flopwise_plots.labels import device_of
from flopwise_plots.points import devices_down, speed_ratio
from flopwise_plots.questions.survey import Section, Survey, Table, caveats, work_name
from flopwise_plots.selection import Rows, count_of, grouped
from flopwise_plots.tables import Measurement
from flopwise_plots.text import fraction, listed, one_line, span, tiny

_UNIT = "time in FP64 over time in FP32"


@dataclass(frozen=True)
class _Error:
    """FP32's error in one case."""

    row: Measurement
    value: float
    brief: str
    meaning: str
    scale: str
    """What to hold it against."""


def section(survey: Survey) -> Section:
    twins = _twins(survey.shortlist)
    points, errors = [], []
    for single, double in twins:
        error = None if single.projected else _error(single, double)
        errors += [error] if error else []
        columns = {"fp32_error": error.value, "fp32_error_is": error.meaning} if error else {}
        ratio = speed_ratio(single, double, survey.labels)
        points.append(replace(ratio, source=double, columns=columns))
    worst = {
        kernel: max(same, key=lambda error: (count_of(error.row), error.value))
        for kernel, same in sorted(grouped(errors, lambda error: error.row.kernel).items())
    }
    return Section(
        anchor="precision",
        label="FP64",
        rank=2,
        question="What does FP64 cost, and what does FP32 lose?",
        finding=_finding(survey, points, list(worst.values())),
        charts=_chart(survey, points, worst),
        table=Table(
            heads=("Case", "FP32's error", "What it is", "For scale", "Measured on"),
            rows=[
                (work_name([e.row]), tiny(e.value), e.meaning, e.scale, survey.name(e.row))
                for e in worst.values()
            ],
        ),
    )


def _twins(rows: Rows) -> list[tuple[Measurement, Measurement]]:
    """The cases that a device has in FP32 and in FP64."""
    cases = grouped(rows, lambda row: (device_of(row), row.kernel, row.workload, count_of(row)))
    by_precision = ({row.precision: row for row in same} for same in cases.values())
    return [(two["fp32"], two["fp64"]) for two in by_precision if {"fp32", "fp64"} <= two.keys()]


def _error(single: Measurement, double: Measurement) -> _Error | None:
    """The most telling measure that the rows hold. Every kernel has at least its check."""
    if (value := single.extras.get("force_error")) is not None:
        meaning = "RMS error of the forces over their RMS, against FP64"
        return _Error(single, value, f"{tiny(value)} of the forces", meaning, _in_fp64(double))
    gain, noise = double.extras.get("gain", 0), double.extras.get("gain_error", 0)
    if gain > 0 and noise > 0 and "gain" in single.extras:
        value = abs(single.extras["gain"] / gain - 1)
        within = " (noise level)" if value <= 2 * math.sqrt(2) * noise / gain else ""
        scale = f"The gain's own standard error is {tiny(noise / gain)}"
        meaning = "Relative difference of the mean gain from FP64's"
        return _Error(single, value, f"{tiny(value)} of the gain{within}", meaning, scale)
    if single.check_error is None or double.check_error is None:
        return None
    meaning = "Error against the independent answer, in the units of the kernel's check"
    scale = f"FP64 has {tiny(double.check_error)}"
    return _Error(single, single.check_error, tiny(single.check_error), meaning, scale)


def _in_fp64(double: Measurement) -> str:
    value = double.extras.get("force_error")
    return "" if value is None else f"FP64 has {tiny(value)}"


def _chart(survey: Survey, points: Sequence[Point], errors: dict[str, _Error]) -> list[Chart]:
    panels, order, note = devices_down(
        points, survey.labels, lambda _: _UNIT, order=survey.shortlist
    )
    panels = [
        replace(
            panel,
            subtitle=f"FP32's error: {error.brief}" if error else "",
            show=lambda ratio: f"{float(f'{ratio:.2g}'):g}×",
            reference=1,
        )
        for panel in panels
        for error in [errors.get(panel.points[0].source.kernel)]
    ]
    chart = RowChart(
        name="fp64-penalty",
        title="The FP64 penalty, beside FP32's error",
        caption="Twice the bytes and half the lanes make FP64 about twice as slow. A device that "
        "loses much more is short of FP64 units, or the case no longer fits in its cache." + note,
        panels=panels,
        rows=order,
        keyed=False,
    )
    return [chart] if panels else []


def _cause(survey: Survey, row: Measurement) -> str:
    card = survey.background.cards.get(row.device)
    if card and card.fp64_share and card.fp64_share < 0.1:
        return f", whose FP64 peak is {fraction(card.fp64_share)} of its FP32 peak"
    return ""


def _finding(survey: Survey, points: Sequence[Point], errors: Sequence[_Error]) -> str:
    """On the fastest measured device, and on the fastest consumer card or else the worst hit."""
    if not points:
        return ""
    by_device = grouped(points, lambda point: device_of(point.source))
    ranked = [by_device[device] for device in survey.ranking if device in by_device]
    first = next((device for device in ranked if not device[0].projected), ranked[0])
    others = [device for device in ranked if device is not first]
    consumer = [d for d in others if survey.labels.kind(d[0].source) == "consumer"]
    worst = sorted(others, key=lambda device: -max(point.value for point in device))
    parts = [
        f"{span(point.value for point in device)} times {'as long as FP32 ' * (device is first)}"
        f"on {survey.name(device[0].source)}{caveats(device)}{_cause(survey, device[0].source)}"
        for device in [first, *(consumer or worst)[:1]]
    ]
    words = f"FP64 takes {', and '.join(parts)}."
    if errors:
        losses = (f"{error.brief} in {one_line(error.row.kernel, 30)}" for error in errors[:4])
        words += f" FP32's error is {listed(losses)}."
    return words
