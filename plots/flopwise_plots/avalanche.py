"""The figures of the avalanche's physics, from what its timed runs tracked."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from flopwise_plots.canvas import COLOURS, GREY, INK, look
from flopwise_plots.charts import Chart, PaintedChart, Panel
from flopwise_plots.labels import Labels, device_of
from flopwise_plots.selection import count_of, grouped
from flopwise_plots.tables import Measurement

_MOST_WORKLOADS = 6
_PITCH_UM = 140
# The right-hand wall of a hole, cut through its axis, out to just past midway between two holes.
_KAPTON_UM = ((71, 25), (35, 25), (25, 0), (35, -25), (71, -25))
_COPPER_UM = ((71, 25), (40, 25), (40, 30), (71, 30))


def charts(rows: Sequence[Measurement], labels: Labels) -> list[Chart]:
    """Nothing, unless the rows hold a gain's histogram or a track."""
    return [*_distributions(rows, labels), *_picture(rows, labels)]


def _has_histogram(row: Measurement) -> bool:
    counts = row.series.get("gain_histogram", ())
    in_range = all(0 <= count < 1e18 for count in counts)
    return (
        in_range and sum(map(bool, counts)) > 2 and 1 <= row.extras.get("gain_bin_width", 0) < 1e9
    )


def _distributions(rows: Sequence[Measurement], labels: Labels) -> list[Chart]:
    """For each workload, the largest sample that one device ran in both precisions."""
    samples = grouped(
        filter(_has_histogram, rows), lambda r: (r.workload, device_of(r), count_of(r), r.ranks)
    )
    pairs = [
        pair for pair in samples.values() if sorted(r.precision for r in pair) == ["fp32", "fp64"]
    ]
    return [
        _distribution(max(same, key=lambda pair: (count_of(pair[0]), pair[0].own)), labels)
        for _, same in sorted(grouped(pairs, lambda pair: pair[0].workload).items())[
            :_MOST_WORKLOADS
        ]
    ]


def _distribution(pair: Sequence[Measurement], labels: Labels) -> Chart:
    pair = sorted(pair, key=lambda row: row.precision, reverse=True)

    def paint(axes: Axes) -> None:
        for row in pair:
            counts, width = np.array(row.series["gain_histogram"]), row.extras["gain_bin_width"]
            shares = counts / counts.sum() / width
            edges = width * np.arange(len(counts) + 1) - 0.5
            mean, error = (row.extras.get(name, math.nan) for name in ("gain", "gain_error"))
            label = f"{row.precision.upper()}: mean {mean:.5g} ± {error:.2g}"
            colour = look(row.precision)[0]
            if row.precision == "fp64":
                axes.stairs(shares, edges, fill=True, color=colour, alpha=0.35, label=label)
            else:
                axes.stairs(shares, edges, color=colour, lw=1, label=label)
        axes.set(yscale="log", xlabel="gain", ylabel="share of events (log scale)")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.legend(frameon=False, loc="upper right")

    first = pair[0]
    return PaintedChart(
        name=f"avalanche-gain-{first.workload}",
        title=f"{first.workload}: the gain in FP32 over FP64",
        caption="Both precisions start from the same random numbers, so they differ only where "
        "rounding sends an electron another way.",
        panels=[Panel(labels.device(first)[0], f"{count_of(first):,} events", "", [])],
        paint=paint,
        records=[
            {
                "machine": row.machine,
                "case": row.case,
                "lowest_gain": index * row.extras["gain_bin_width"],
                "events": count,
            }
            for row in pair
            for index, count in enumerate(row.series["gain_histogram"])
        ],
    )


def _tracks(row: Measurement) -> list[list[tuple[float, float]]]:
    """Each electron's points in µm, with x measured from the axis of the avalanche's hole."""
    xs, zs, ends = (row.series.get(f"track_{name}", ()) for name in ("x_um", "z_um", "ends"))
    if not xs or len(xs) != len(zs) or not all(abs(value) < 1e6 for value in (*xs, *zs, *ends)):
        return []
    # Holes of neighbouring rows lie half a pitch apart in x.
    inside = [x for x, z in zip(xs, zs, strict=True) if abs(z) < 25] or xs
    axis_um = _PITCH_UM / 2 * round(float(np.median(inside)) / (_PITCH_UM / 2))
    points = [(x - axis_um, z) for x, z in zip(xs, zs, strict=True)]
    spans = itertools.pairwise([0, *map(int, ends)])
    return [track for start, end in spans if (track := points[start:end])]


def _picture(rows: Sequence[Measurement], labels: Labels) -> list[Chart]:
    row = next(filter(_tracks, sorted(rows, key=lambda r: (not r.own, r.precision))), None)
    if row is None:
        return []
    tracks = _tracks(row)

    def paint(axes: Axes) -> None:
        for hole, side in itertools.product((-_PITCH_UM, 0, _PITCH_UM), (-1, 1)):
            x, z = np.array(_KAPTON_UM).T
            axes.fill(hole + side * x, z, color="#ece3c8", lw=0)
            x, z = np.array(_COPPER_UM).T
            axes.fill(hole + side * x, z, hole + side * x, -z, color="#b87333", lw=0)
        axes.add_collection(LineCollection(tracks, colors=COLOURS[0], lw=0.6))
        births = np.array([track[0] for track in tracks]).T
        ends = np.array([track[-1] for track in tracks]).T
        axes.scatter(births[0], births[1], s=7, color=COLOURS[1], zorder=3, label="first seen")
        axes.scatter(ends[0], ends[1], s=12, color=INK, marker="x", lw=0.7, zorder=3, label="end")
        for z_um, material in ((0, "kapton"), (37, "copper")):
            axes.text(70, z_um, material, ha="center", va="center", color=GREY)
        axes.set(xlim=(-160, 160), ylim=(-104, 80), xlabel="x (µm)", ylabel="z (µm)")
        axes.legend(frameon=False, loc="lower right")

    return [
        PaintedChart(
            name="avalanche-hole",
            title="An avalanche in a GEM's hole",
            caption="The largest of 64 events, seen from the side every 40 ps. The foil is cut "
            "through the hole's axis, so a track may end on a wall before or behind the cut.",
            panels=[
                Panel(
                    labels.device(row)[0],
                    f"{len(tracks)} electrons, {row.precision.upper()}",
                    "",
                    [],
                )
            ],
            paint=paint,
            records=[
                {"electron": index, "x_um": round(x, 1), "z_um": z}
                for index, track in enumerate(tracks)
                for x, z in track
            ],
        )
    ]
