"""Puts the report together: figures, their data, and the page."""

import errno
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2

from flopwise_plots import avalanche, canvas, draw_lines, draw_rows, parallel, sheets, starpu, text
from flopwise_plots.charts import Chart, LineChart, PaintedChart, RowChart
from flopwise_plots.labels import Labels, resources
from flopwise_plots.tables import Measurement, Omission
from flopwise_plots.views import CEILING, Views, grouped, rate

FIGURES = "flopwise-figures"
"""The folder beside the page. Its name keeps it clear of a user's own files."""
_SIGNATURE = '<meta name="generator" content="flopwise">'


@dataclass(frozen=True)
class _Figure:
    chart: Chart
    stem: str
    """The path of its files from the page, without a suffix."""


def _draw(chart: Chart) -> canvas.Canvas:
    if isinstance(chart, RowChart):
        return draw_rows.draw(chart)
    if isinstance(chart, PaintedChart):
        painted = canvas.Canvas(chart, 6.2, 3.9, [])
        chart.paint(painted.axes(chart.panels[0], (0.75, 0.9, 5.2, 3.0), 5.2))
        return painted
    assert isinstance(chart, LineChart)
    return draw_lines.draw(chart)


def _named(chart: Chart, taken: set[str]) -> _Figure:
    # A kernel's name comes from a file: it must not choose a path, nor clash with another's.
    name = base = re.sub(r"[^a-z0-9]+", "-", chart.name.lower())[-80:].strip("-")
    numbers = itertools.count(1)
    while name in taken:
        name = f"{base}-{next(numbers)}"
    taken.add(name)
    return _Figure(chart, f"{FIGURES}/{name}")


def _save(figure: _Figure, out_dir: Path) -> None:
    _draw(figure.chart).save(out_dir / figure.stem)
    sheets.write_chart(out_dir / f"{figure.stem}.csv", figure.chart)


def refuse_foreign(page: Path, signature: str) -> None:
    if page.is_file():
        with page.open(encoding="utf-8", errors="replace") as file:
            head = file.read(1024)
        if head.strip() and signature not in head:
            reason = "This page is not a flopwise report, so it is kept. Choose another folder"
            raise FileExistsError(errno.EEXIST, reason, str(page))


def _rate_text(row: Measurement) -> str:
    value, unit = rate(row)
    return text.si(value, unit) if unit in {"B/s", "FLOP/s"} else f"{text.si(value)} {unit}"


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        si=text.si, percent=text.percent, counted=text.count, resources=resources, rate=_rate_text
    )
    return environment.get_template(name)


def write(rows: Sequence[Measurement], omissions: Sequence[Omission], out_dir: Path) -> Path:
    page = out_dir / "index.html"
    refuse_foreign(page, _SIGNATURE)
    folder = out_dir / FIGURES
    folder.mkdir(parents=True, exist_ok=True)

    plain = [row for row in rows if not starpu.is_task_graph(row)]
    views = Views(plain, Labels(rows))
    kernels = sorted({row.kernel for row in rows}, key=lambda name: (name == CEILING, name))
    sections = [("Overview", views.overview())]
    for kernel in kernels:
        physics = avalanche.charts([row for row in plain if row.kernel == kernel], views.labels)
        sections.append(
            ("Ceilings" if kernel == CEILING else kernel, views.kernel(kernel) + physics)
        )
    sections.append(("StarPU", starpu.charts(rows, views.labels)))
    taken = {"measurements"}
    drawn = [(name, [_named(chart, taken) for chart in charts]) for name, charts in sections]
    # Dealing them out by size gives each worker about the same to do.
    queue = sorted((f for _, some in drawn for f in some), key=lambda f: -len(f.chart.points))
    with canvas.style():
        parallel.run_all([partial(_save, figure, out_dir) for figure in queue])
    sheets.write_measurements(folder / "measurements.csv", rows)

    ordered = sorted(rows, key=lambda row: (row.kernel == CEILING, text.natural(row.case)))
    machines = grouped(ordered, lambda row: row.machine)
    skipped = [omission for omission in omissions if not omission.failed]
    html = template("page.html").render(
        signature=_SIGNATURE,
        sections=[(name, figures) for name, figures in drawn if figures],
        machines=sorted(machines.items(), key=lambda item: (not item[1][0].own, item[0])),
        total=len(rows),
        all_checked=bool(rows) and all(row.check_error is not None for row in rows),
        all_rows=f"{FIGURES}/measurements.csv",
        differing=views.labels.differing,
        failed=[omission for omission in omissions if omission.failed],
        skipped=grouped(skipped, lambda omission: (omission.machine, omission.reason)),
        total_skipped=len(skipped),
    )
    page.write_text(html, encoding="utf-8", errors="replace")
    return page
