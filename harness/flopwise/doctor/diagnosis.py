"""All the findings for a machine's facts, for the terminal and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from flopwise.doctor import gpus, mpi, paths, ranks
from flopwise.doctor.facts import Facts
from flopwise.doctor.findings import Finding, Severity

_MAX_COLUMNS = 100
_COLOURS = {
    Severity.OK: "green",
    Severity.INFO: "cyan",
    Severity.WARNING: "yellow",
    Severity.ERROR: "bold red",
}


def diagnose(facts: Facts) -> list[Finding]:
    findings = [finding for topic in (gpus, ranks, mpi, paths) for finding in topic.judge(facts)]
    if facts.not_tried:
        message = f"Time ran out before these probes had finished: {', '.join(facts.not_tried)}."
        findings.append(Finding("out-of-time", Severity.WARNING, message, fix="Raise --timeout."))
    return findings


def as_json(facts: Facts, findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        "findings": [asdict(finding) for finding in findings],
        "paths": [asdict(path) for path in paths.peer_paths(facts)],
        "facts": asdict(facts),
    }


def show(facts: Facts, findings: Sequence[Finding], console: Console) -> None:
    width = min(console.width, _MAX_COLUMNS)

    def wrapped(label: str, text: str) -> str:
        indent = " " * len(label)
        return textwrap.fill(
            text, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
        )

    for finding in findings:
        headline = Text(wrapped(f"{finding.severity:8}", finding.message))
        headline.stylize(_COLOURS[finding.severity], 0, len(finding.severity))
        console.print(headline)
        for line in finding.evidence:
            console.print(wrapped("        - ", line), style="dim")
        if finding.fix:
            console.print(wrapped("        Fix: ", finding.fix))
    _show_matrix(paths.peer_paths(facts), console)
    counts = Counter(finding.severity for finding in findings)
    console.print(f"\n{counts[Severity.ERROR]} error(s), {counts[Severity.WARNING]} warning(s).")


def _show_matrix(found: Sequence[paths.PeerPath], console: Console) -> None:
    indices = sorted({index for path in found for index in (path.source, path.target)})
    if not indices:
        return
    cells = {
        (path.source, path.target): "{} {:.0f}".format(
            "NVLink" if path.route is paths.Route.DIRECT and path.link == "NVLink" else path.route,
            path.bytes_per_second / 1e9,
        )
        for path in found
    }
    matrix = Table("From", *(f"GPU {index}" for index in indices), box=None, pad_edge=False)
    for source in indices:
        matrix.add_row(f"GPU {source}", *(cells.get((source, to), "untried") for to in indices))
    console.print("\nThe path from each GPU to each, and its speed in GB/s:")
    console.print(matrix)
