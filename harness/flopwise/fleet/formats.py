"""A fleet's findings for the terminal, a ticket, a script and a browser."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from flopwise.base.groups import grouped
from flopwise.base.markdown import code, shortened
from flopwise.base.words import one_line
from flopwise.fleet.survey import SLOW, FleetSurvey, GpuFault
from flopwise.results.verdict_files import FLEET_HEADING
from flopwise_plots.charts import FleetChart

_COLUMNS = ("Node", "GPU", "Kernel", "Finding", "Likely cause")


def _cells(fault: GpuFault) -> list[str]:
    finding = f"{fault.slowdown:.1%} slower" if fault.slowdown else fault.verdict
    cause = f"{fault.cause}: {fault.evidence}" if fault.cause else fault.evidence
    return [one_line(cell, 300) for cell in (fault.node, fault.gpu, fault.kernel, finding, cause)]


def print_survey(fleet: FleetSurvey, console: Console) -> None:
    table = Table(box=None, pad_edge=False, collapse_padding=True)
    for heading in _COLUMNS:
        table.add_column(heading, overflow="fold")
    for fault in fleet.faults:
        table.add_row(*_cells(fault))
    if fleet.faults:
        console.print(table)
    for note in fleet.notes:
        console.print(one_line(note), soft_wrap=True)
    console.print(fleet.summary, style="bold", soft_wrap=True)


def as_markdown(fleet: FleetSurvey) -> str:
    rows = [[code(cell, in_table=True) * bool(cell) for cell in _cells(f)] for f in fleet.faults]
    table = [f"| {' | '.join(row)} |" for row in (_COLUMNS, [":--"] * len(_COLUMNS), *rows)]
    blocks = [
        [f"{FLEET_HEADING} {fleet.summary}"],
        shortened(table) if rows else [],
        shortened([f"- {code(note)}" for note in fleet.notes]),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _records(fleet: FleetSurvey) -> list[dict[str, object]]:
    return [
        {"node": gpu.node, "gpu": model.model, "kernel": kernel, "slowdown": excess}
        for model in fleet.models
        for kernel, values in model.excess.items()
        for gpu, excess in zip(model.gpus, values, strict=True)
        if excess is not None
    ]


def as_document(fleet: FleetSurvey) -> dict[str, Any]:
    faults = grouped(fleet.faults, lambda fault: fault.node)
    kernels = grouped(_records(fleet), lambda record: (record["node"], record["gpu"]))
    return {
        "summary": fleet.summary,
        "findings": list(map(asdict, fleet.faults)),
        "gpus": [
            {
                "node": gpu.node,
                "gpu": gpu.model,
                "files": list(map(str, gpu.files)),
                "verdict": faults[gpu.node][0].verdict if gpu.node in faults else "fine",
                "slowdowns": {
                    r["kernel"]: r["slowdown"] for r in kernels.get((gpu.node, gpu.model), ())
                },
            }
            for gpu in fleet.gpus
        ],
        "notes": list(fleet.notes),
    }


def write_fleet_page(fleet: FleetSurvey, folder: Path) -> Path:
    from flopwise_plots.pages import write_page

    slow = {(fault.node, fault.kernel) for fault in fleet.faults if fault.verdict == SLOW}
    charts = [
        FleetChart(
            name=f"fleet-{number}",
            title=f"{len(model.gpus)} × {one_line(model.model, 50)}",
            strips={
                kernel: [
                    (value, gpu.node * ((gpu.node, kernel) in slow))
                    for gpu, value in zip(model.gpus, values, strict=True)
                    if value is not None
                ]
                for kernel, values in model.excess.items()
            },
        )
        for number, model in enumerate(fleet.models, 1)
    ]
    rows = list(map(_cells, fleet.faults))
    contents = {"fleet": fleet, "heads": _COLUMNS, "rows": rows, "figures": charts}
    return write_page("fleet", folder, charts, {"fleet": _records(fleet)}, **contents)
