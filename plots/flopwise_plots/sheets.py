"""The CSV files: the data behind each figure, and every row."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from flopwise_plots.charts import Chart, PaintedChart
from flopwise_plots.labels import resources
from flopwise_plots.tables import Measurement


def _cell(text: str) -> str:
    """A spreadsheet runs text that looks like a formula. An apostrophe keeps it text."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_records(path: Path, records: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(name for record in records for name in record))
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        for record in records:
            cells = map(record.get, columns)
            writer.writerow([_cell(cell) if isinstance(cell, str) else cell for cell in cells])


def write_chart(path: Path, chart: Chart) -> None:
    if isinstance(chart, PaintedChart):
        write_records(path, chart.records)
        return
    records = [
        {
            "machine": point.source.machine,
            "device": point.source.device,
            "case": point.source.case,
            "precision": point.source.precision,
            "ranks": point.source.ranks,
            "resources": resources(point.source),
            "value": point.value,
            "low": point.low,
            "high": point.high,
            "unit": panel.unit,
            "fits_in_cache": point.source.fits_in_cache,
            "definition_or_revision_differs": point.differs,
            "source": "projected" if point.projected else "measured",
            "runs": 0 if point.source.projected else point.source.runs,
            **point.columns,
        }
        for panel in chart.panels
        for point in panel.points
    ]
    write_records(path, records)


def write_measurements(path: Path, rows: Sequence[Measurement]) -> None:
    nested = {"options", "stages", "extras", "series"}
    plain = [f.name for f in fields(Measurement) if f.name not in nested]
    records = []
    for row in rows:
        record = {name: getattr(row, name) for name in plain}
        record |= {f"stage_{name}_seconds": seconds for name, seconds in row.stages.items()}
        records.append(record | {k: v for k, v in row.extras.items() if k not in record})
    write_records(path, records)
