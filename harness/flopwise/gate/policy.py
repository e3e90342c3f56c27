"""Which cases are judged, against what threshold, and with which commands."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flopwise.base.errors import InputError
from flopwise.base.files import read_toml
from flopwise.base.strict_json import is_number
from flopwise.results.names import name_pattern

DEFAULT_THRESHOLD_PERCENT = 5.0


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    threshold_percent: float | None
    """None leaves the case out."""


@dataclass(frozen=True)
class Policy:
    threshold_percent: float = DEFAULT_THRESHOLD_PERCENT
    rules: Sequence[Rule] = ()
    filter: re.Pattern[str] = re.compile("")
    metric: str | None = None
    """`real` or `cpu`. None leaves the choice to the gate."""
    build: str | None = None
    bench: Sequence[str] = ()
    """The shell commands of another project."""

    def overridden(
        self, metric: str | None, build: str | None = None, bench: Sequence[str] | None = None
    ) -> "Policy":
        """With what the command line gives."""
        given = metric and str(metric)
        return replace(
            self, metric=given or self.metric, build=build or self.build, bench=bench or self.bench
        )

    def threshold_of(self, name: str) -> float | None:
        """None for a case that is left out."""
        if not _is_found(self.filter, name):
            return None
        matching = (rule.threshold_percent for rule in self.rules if _is_found(rule.pattern, name))
        return next(matching, self.threshold_percent)

    def thresholds(self, names: Iterable[str]) -> dict[str, float]:
        return {name: percent for name in names if (percent := self.threshold_of(name))}

    def idle_rules(self, names: Sequence[str]) -> list[str]:
        """A rule that matches nothing is probably misspelt."""
        return [
            rule.pattern.pattern
            for rule in self.rules
            if not any(_is_found(rule.pattern, name) for name in names)
        ]


def _is_found(pattern: re.Pattern[str], name: str) -> bool:
    # Names copied from a result file carry Google Benchmark's suffix.
    suffixed = "manual_time" in pattern.pattern and pattern.search(f"{name}/manual_time")
    return bool(suffixed or pattern.search(name))


def read_policy(path: Path | None, threshold_percent: float | None, only: str | None) -> Policy:
    """`threshold_percent` comes from the command line, and replaces the file's general one."""
    chosen = name_pattern(only)
    settings = read_toml(path) if path else {}
    try:
        _refuse_unknown(settings, ("threshold", "metric", "build", "bench", "case"))
        general = _percent(settings.get("threshold", DEFAULT_THRESHOLD_PERCENT))
        entries = settings.get("case", [])
        if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
            raise InputError("each rule must begin with the line [[case]]")
        rules = [_rule(entry) for entry in entries]
        if settings.get("metric", "real") not in ("real", "cpu"):
            raise InputError('metric is "real" or "cpu"')
        build, bench = settings.get("build", ""), settings.get("bench", [])
        bench = bench if isinstance(bench, list) else [bench]
        if not all(isinstance(command, str) for command in (build, *bench)):
            raise InputError("build is a command in quotes, and bench is one or a list of them")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Policy(
        threshold_percent or general, rules, chosen, settings.get("metric"), build or None, bench
    )


def _rule(entry: Mapping[str, Any]) -> Rule:
    _refuse_unknown(entry, ("match", "threshold", "ignore"))
    if not isinstance(entry.get("match"), str):
        raise InputError("each [[case]] needs match = 'REGEX'")
    pattern = name_pattern(entry["match"], f"match = {entry['match']!r}")
    if entry.get("ignore") is True:
        return Rule(pattern, None)
    if "threshold" not in entry:
        raise InputError(f"the rule for {entry['match']!r} needs a threshold, or ignore = true")
    return Rule(pattern, _percent(entry["threshold"]))


def _percent(value: Any) -> float:
    if not is_number(value) or value <= 0:
        raise InputError(f"a threshold is a positive number of percent, such as 5, not {value!r}")
    return float(value)


def _refuse_unknown(table: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := [key for key in table if key not in known]:
        raise InputError(f"{unknown[0]!r} is none of the settings {', '.join(known)}")
