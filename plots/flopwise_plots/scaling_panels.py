"""What each panel of a scaling figure shows. Logarithmic axes are linear in log2."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from flopwise.base.units import si, time_unit
from flopwise.base.words import count
from flopwise_plots.canvas import GREY, Ticks, log_ticks
from flopwise_plots.charts import ScalingChart
from flopwise_plots.curves import UNIT_NAMES, Curve, CurvePoint

Span = tuple[float, float, float]
"""A value, and its low and high end."""
IDEAL: dict[str, Any] = {"color": GREY, "ls": ":", "lw": 1}

_MOST_TICKS = 7
_LEAST_OCTAVES = 2
"""On an axis of times, so that a small rise does not look steep."""


@dataclass(frozen=True)
class ScalingPanel:
    key: str
    """In its files' names."""
    name: str
    span_of: Callable[[CurvePoint], Span | None]
    finish: Callable[[Axes], Ticks]
    """Draws the ideal and sets the limits, once the curves are there."""
    model_of: Callable[[CurvePoint], float | None] = lambda _point: None
    has_ideal: bool = True


def panels_of(chart: ScalingChart) -> list[ScalingPanel]:
    curves = [curve for curve in chart.curves if curve.scales]
    first, points = curves[0], [point for curve in curves for point in curve.all_drawn_points]
    start = common_start(curves)
    over = f" vs {count(start, UNIT_NAMES[first.axis])}" if start and start > 1 else ""
    speedup = "Scaled speed-up" if first.scaling == "weak" else "Speed-up"
    panels = [
        ScalingPanel(
            "speedup", speedup + over, _speedup, partial(_speedup_axis, curves), _model_speedup
        ),
        ScalingPanel(
            "efficiency", f"Efficiency{over}", _efficiency, _efficiency_axis, _model_efficiency
        ),
    ]
    # The times of unlike programs' steps say nothing beside each other.
    if len({curve.file and f":{curve.unit}" for curve in curves}) > 1:
        return panels
    if all(times := [point.seconds or 0 for point in points]):
        size, unit = time_unit(max(times) * chart.work)
        each = first.unit if first.file and chart.work == 1 else ""
        name, share = f"Time {f'per {each}' if each else 'to solution'} ({unit})", chart.work / size
        finish = partial(_time_axis, curves, share)
        panels.append(
            ScalingPanel("time", name, partial(_time, share), finish, partial(_model_time, share))
        )
    if len({curve.column for curve in curves}) == 1 and first.shows_values:
        panels.append(ScalingPanel("value", first.column, _value, _log_axis, has_ideal=False))
    if any(point.communication_share is not None for point in points):
        talk = _communication, partial(_share_axis, least=0.1), _model_communication
        panels.append(ScalingPanel("communication", "Communication share", *talk, has_ideal=False))
    return panels


def common_start(curves: Sequence[Curve]) -> int | None:
    starts = {curve.drawn_points[0].count for curve in curves}
    return starts.pop() if len(starts) == 1 else None


def _logarithms(*values: float | None) -> Span | None:
    logs = [math.log2(value) for value in values if value]
    return (logs[0], logs[1], logs[2]) if len(logs) == len(values) else None


def _speedup(point: CurvePoint) -> Span | None:
    return _logarithms(point.speedup, point.speedup_low, point.speedup_high)


def _efficiency(point: CurvePoint) -> Span | None:
    if not (point.efficiency and point.efficiency_low and point.efficiency_high):
        return None
    return point.efficiency, point.efficiency_low, point.efficiency_high


def _time(factor: float, point: CurvePoint) -> Span | None:
    times = (point.seconds, point.fastest_seconds, point.slowest_seconds)
    return _logarithms(*(seconds and seconds * factor for seconds in times))


def _value(point: CurvePoint) -> Span | None:
    return _logarithms(point.value, point.value_low, point.value_high)


def _communication(point: CurvePoint) -> Span | None:
    share = 0.0 if point.count == 1 else point.communication_share
    return None if share is None else (share, share, share)


def _model_efficiency(point: CurvePoint) -> float | None:
    if not (point.prediction and point.efficiency):
        return None
    return point.efficiency / (1 + point.prediction.error)


def _model_speedup(point: CurvePoint) -> float | None:
    efficiency = _model_efficiency(point)
    return math.log2(efficiency * point.ideal) if efficiency else None


def _model_time(factor: float, point: CurvePoint) -> float | None:
    return math.log2(point.prediction.seconds * factor) if point.prediction else None


def _model_communication(point: CurvePoint) -> float | None:
    return point.prediction.communication_share if point.prediction else None


def _speedup_axis(curves: Sequence[Curve], axes: Axes) -> Ticks:
    points = [point for curve in curves for point in curve.all_drawn_points]
    ends = {round(p.count / p.ideal): p for p in sorted(points, key=lambda point: point.count)}
    for start, end in ends.items():
        xs = [math.log2(start), math.log2(end.count)]
        axes.plot(xs, [0, xs[1] - xs[0]], zorder=1, **IDEAL)
    low, high = axes.get_ylim()
    if high - low < 2.5:
        return [(place, f"{label}×") for place, label in _log_axis(axes)]
    stride = math.ceil((high - low) / (_MOST_TICKS + 1))
    powers = range(math.ceil(low), math.floor(high) + 1)
    return [(power, f"{2.0**power:.10g}×") for power in powers if power % stride == 0]


def _time_axis(curves: Sequence[Curve], factor: float, axes: Axes) -> Ticks:
    for curve in curves:
        # Each point's time, had it the full efficiency.
        ends = (curve.all_drawn_points[0], curve.all_drawn_points[-1])
        ys = [math.log2((p.seconds or 1) * (p.efficiency or 1) * factor) for p in ends]
        axes.plot([math.log2(point.count) for point in ends], ys, zorder=1, **IDEAL)
    low, high = axes.get_ylim()
    spare = max(_LEAST_OCTAVES - (high - low), 0) / 2
    axes.set_ylim(low - spare, high + spare)
    return _log_axis(axes)


def _log_axis(axes: Axes) -> Ticks:
    low, high = (2**end for end in axes.get_ylim())
    ticks = log_ticks(low, high, _MOST_TICKS + 1)
    if len(ticks) < 3:
        even = MaxNLocator(_MOST_TICKS + 1, steps=[1, 2, 5]).tick_values(low, high)
        ticks = [float(tick) for tick in even if low <= tick <= high]
    return [(math.log2(tick), si(tick) if high > 1e5 else f"{tick:.6g}") for tick in ticks]


def _efficiency_axis(axes: Axes) -> Ticks:
    axes.axhline(1, zorder=1, **IDEAL)
    return _share_axis(axes, least=1.1)


def _share_axis(axes: Axes, least: float) -> Ticks:
    high = max(axes.get_ylim()[1], least)
    axes.set_ylim(-0.03 * high, high)
    ticks = map(float, MaxNLocator(6, steps=[1, 2, 5]).tick_values(0, high))
    return [(tick, f"{tick:.0%}") for tick in ticks if tick <= high]
