"""A comparison for the terminal, a pull request, a CI system and a script.

Names and messages come from users' files, and stay text in each.
"""

from collections import defaultdict
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from rich.console import Console

from flopwise.base import terminal
from flopwise.base.errors import ExitStatus
from flopwise.base.groups import collected
from flopwise.base.markdown import code, shortened
from flopwise.base.units import format_seconds
from flopwise.base.words import count, one_line
from flopwise.gate import estimates
from flopwise.gate.comparison import FAILING, CaseVerdict, Comparison
from flopwise.gate.estimates import Verdict
from flopwise.results import verdict_files

_OUTCOMES = {
    ExitStatus.FINE: "pass",
    ExitStatus.FAILED: "fail",
    ExitStatus.BAD_INPUT: "incomparable",
    ExitStatus.INCONCLUSIVE: "inconclusive",
}
_COLUMNS = ("Case", "Base", "New", "Ratio", f"{estimates.CONFIDENCE:.0%} interval", "Verdict")
_STYLES = {
    **dict.fromkeys(FAILING, "bold red"),
    **dict.fromkeys((Verdict.INCONCLUSIVE, Verdict.REDEFINED), "yellow"),
    Verdict.FASTER: "green",
}
_QUIET = (Verdict.SAME, Verdict.NEW, Verdict.SKIPPED)


def headline(comparison: Comparison) -> str:
    tally = ", ".join(f"{number} {verdict}" for verdict, number in comparison.counts.items())
    if comparison.status is ExitStatus.BAD_INPUT:
        redefined = comparison.counts[Verdict.REDEFINED]
        why = "a workload's definition differs" if redefined else comparison.obstacle
        return f"Cannot compare: {why}" + (f" ({tally})" if tally else "")
    return f"{_OUTCOMES[comparison.status].capitalize()}: {tally}"


def explanation(finding: CaseVerdict) -> str:
    parts = []
    if finding.verdict is Verdict.SLOWER and finding.ratio:
        parts.append(
            f"{finding.ratio - 1:.1%} slower, over the {finding.threshold_percent:g}% allowed"
        )
    parts.append(finding.reason)
    if culprit := finding.first_slower:
        where = f"{culprit.commit[:12]} ({culprit.subject})" if culprit.commit else culprit.subject
        parts.append(f"first slower with {where}" + f", but {culprit.doubt}" * bool(culprit.doubt))
    if stage := finding.stage:
        times = " -> ".join(map(format_seconds, (stage.base_seconds, stage.new_seconds)))
        parts.append(f"most of all in stage {stage.name} ({times})")
    if finding.more_needed:
        parts.append(
            f"each side has {finding.count} of about {finding.count + finding.more_needed} "
            f"{finding.unit} that would settle it"
        )
    return "; ".join(filter(None, parts))


def _cells(finding: CaseVerdict) -> list[str]:
    times = (finding.base_seconds, finding.new_seconds)
    return [
        *(format_seconds(seconds) if seconds else "" for seconds in times),
        _ratio(finding.ratio),
        "" if finding.low is None else f"{_ratio(finding.low)} to {_ratio(finding.high)}",
        f"{finding.verdict}{' (CPU time)' * (finding.metric == 'cpu' and bool(finding.ratio))}",
    ]


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.3f}" if 0.01 <= ratio < 100 else f"{ratio:.3g}"


def _remarks(comparison: Comparison) -> list[tuple[str, str]]:
    """A subject and what there is to say of it. Cases with the same remark go together."""
    cases = defaultdict(list)
    for finding in comparison.findings:
        if text := explanation(finding):
            told = text.partition(":")[0] == finding.verdict
            cases[text if told else f"{finding.verdict}: {text}"].append(finding.name)
    return [(_subject(names), text) for text, names in cases.items()]


def _other_changes(comparison: Comparison) -> list[str]:
    cases = collected((str(c), one.name) for one in comparison.findings for c in one.changes)
    of_cases = [f"{change} ({_subject(names)})" for change, names in cases.items()]
    return [*map(str, comparison.changes), *of_cases]


def _subject(names: list[str]) -> str:
    return names[0] + (f" and {count(len(names) - 1, 'other')}" if names[1:] else "")


def _listed(comparison: Comparison) -> list[CaseVerdict]:
    return [finding for finding in comparison.findings if finding.verdict is not Verdict.SKIPPED]


def print_comparison(comparison: Comparison, console: Console) -> None:
    console.print(one_line(f"{comparison.new} against {comparison.base}"), style="bold")
    table = terminal.table(*_COLUMNS)
    for finding in _listed(comparison):
        table.add_row(one_line(finding.name), *_cells(finding), style=_STYLES.get(finding.verdict))
    if table.rows:
        console.print(table)
    lines = [f"{subject}: {text}" for subject, text in _remarks(comparison)]
    lines += [f"Also changed: {change}" for change in _other_changes(comparison)]
    for line in ("", *lines, *comparison.notes):
        console.print(one_line(line), soft_wrap=True)
    console.print(headline(comparison), style="bold", soft_wrap=True)


def _markdown_table(findings: list[CaseVerdict]) -> list[str]:
    rows = [_COLUMNS, (":--", *["--:"] * 4, ":--")]
    rows += [(code(finding.name, in_table=True), *_cells(finding)) for finding in findings]
    return shortened([f"| {' | '.join(row)} |" for row in rows]) if findings else []


def as_markdown(comparison: Comparison) -> str:
    listed = _listed(comparison)
    quiet = [finding for finding in listed if finding.verdict in _QUIET]
    remarks = [f"- {code(subject)}: {code(text)}" for subject, text in _remarks(comparison)]
    others = [f"- Also changed: {code(change)}" for change in _other_changes(comparison)]
    others += [f"- {code(note)}" for note in comparison.notes]
    blocks = [
        [f"{verdict_files.MARKDOWN_HEADING} {headline(comparison)}"],
        [f"{code(comparison.new)} against {code(comparison.base)}. A ratio above 1 is slower."],
        _markdown_table([finding for finding in listed if finding.verdict not in _QUIET]),
        shortened(remarks),
        shortened(others),
    ]
    if quiet:
        summary = f"<details><summary>{count(len(quiet), 'case')} without a change</summary>"
        blocks += [[summary], _markdown_table(quiet), ["</details>"]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def as_junit(comparison: Comparison) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=verdict_files.JUNIT_SUITE)

    def add_case(name: str, tag: str, kind: str, message: str) -> None:
        case = ElementTree.SubElement(
            suite, "testcase", classname="flopwise.gate", name=one_line(name)
        )
        attributes = {} if tag == "system-out" else {"message": one_line(message)}
        if tag in ("failure", "error"):
            attributes["type"] = kind
        ElementTree.SubElement(case, tag, attributes).text = one_line(message)

    tags = dict.fromkeys(FAILING, "failure") | {Verdict.REDEFINED: "error"}
    tags |= dict.fromkeys((Verdict.INCONCLUSIVE, Verdict.NEW, Verdict.SKIPPED), "skipped")
    for finding in comparison.findings:
        ratio, interval = _cells(finding)[2:4]
        parts = [
            str(finding.verdict),
            ratio and f"ratio {ratio}" + (interval and f" ({interval})"),
            explanation(finding),
            *map(str, finding.changes),
        ]
        tag = tags.get(finding.verdict, "system-out")
        add_case(finding.name, tag, str(finding.verdict), "; ".join(filter(None, parts)))
    if comparison.status is ExitStatus.BAD_INPUT and not comparison.compared_any:
        add_case("comparison", "error", "incomparable", headline(comparison))
    suite.set("tests", str(len(suite)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    remarks = (*map(str, comparison.changes), *comparison.notes)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(one_line, remarks))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_document(comparison: Comparison) -> dict[str, Any]:
    return {
        "verdict": _OUTCOMES[comparison.status],
        "exit_status": int(comparison.status),
        "summary": headline(comparison),
        "base": comparison.base,
        "new": comparison.new,
        "confidence": estimates.CONFIDENCE,
        "cases": [asdict(finding) for finding in comparison.findings],
        "changes": [asdict(change) for change in comparison.changes],
        "notes": comparison.notes,
    }
