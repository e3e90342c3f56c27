"""Machines side by side: each case against the first machine, each device against the fastest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flopwise.base.groups import grouped
from flopwise.report.context import ReportContext
from flopwise.report.points import speed_ratio
from flopwise.results.comparable import comparable
from flopwise.results.labels import device_of, resources
from flopwise.results.measurement import Measurement, Omission, Rows
from flopwise.results.names import CEILING_KERNEL
from flopwise.results.selection import fastest_first, headline, is_one_card, plain


@dataclass(frozen=True)
class Entry:
    row: Measurement
    base: Measurement
    ratio: float | None
    """Its throughput over the base's. None where the two are not like for like."""


@dataclass(frozen=True)
class Standing:
    """One device in a kernel's headline workload."""

    entries: dict[str, Entry]
    """By precision, against the fastest device."""
    fp64_cost: float | None
    price: float | None

    @property
    def row(self) -> Measurement:
        """In the first of its precisions."""
        return next(iter(self.entries.values())).row


class SideBySide:
    def __init__(self, rows: Rows, omissions: Sequence[Omission], context: ReportContext) -> None:
        self.omissions = omissions
        self.context = context
        self.labels = context.labels(rows)
        self.machines = list(
            dict.fromkeys([r.machine for r in rows] + [o.machine for o in omissions])
        )
        by_case = grouped(rows, lambda row: row.case)
        kernels = sorted(
            {row.kernel for row in rows}, key=lambda name: (name == CEILING_KERNEL, name)
        )
        self.cases = {
            case: self._entries(by_case[case])
            for case in sorted(by_case, key=lambda case: kernels.index(by_case[case][0].kernel))
        }
        """Each against the first machine that has the case and is not set apart."""
        chosen = headline(plain(rows), list(context.buying_workloads.items()))
        self.standings = list(map(self._standings, chosen.values()))
        """For each kernel, its devices from the fastest."""

    def _entries(self, rows: Rows) -> list[Entry]:
        base = min(rows, key=self.labels.differs)
        return [_against(row, base) for row in rows]

    def _standings(self, rows: Rows) -> list[Standing]:
        # One that is set apart from the others cannot be their yardstick.
        fastest = {
            precision: max(same, key=lambda r: (not self.labels.differs(r), r.items_per_second))
            for precision, same in grouped(rows, lambda row: row.precision).items()
        }
        standings = []
        for device in fastest_first(rows):
            own = {row.precision: row for row in device}
            entries = {
                precision: Entry(row, fastest[precision], self._ratio(row, fastest[precision]))
                for precision, row in sorted(own.items())
            }
            single, double = own.get("fp32"), own.get("fp64")
            cost = None
            same = single and double and single.options == double.options
            if single and double and same and comparable(single, double):
                cost = single.items_per_second / double.items_per_second
            price = self.context.price(device[0]) if is_one_card(device[0]) else None
            standings.append(Standing(entries, cost, price))
        return standings

    def _ratio(self, row: Measurement, base: Measurement) -> float | None:
        ratio = speed_ratio(row, base, self.labels)
        return None if ratio.differs and device_of(row) != device_of(base) else ratio.value

    def records(self) -> Iterator[dict[str, object]]:
        for case, entries in self.cases.items():
            for entry in entries:
                yield {"case": case, **_record(entry)}

    def document(self) -> dict[str, Any]:
        left_out = grouped(self.omissions, state_of)
        return {
            "machines": self.machines,
            "cases": [
                {"case": case, "results": list(map(_record, entries))}
                for case, entries in self.cases.items()
            ],
            "headline": [
                {
                    "case": entry.row.case,
                    **_record(entry),
                    "base_device": entry.base.device,
                    "fp64_cost": standing.fp64_cost,
                    **self._money(entry.row, standing.price),
                }
                for standings in self.standings
                for standing in standings
                for entry in standing.entries.values()
            ],
            "currency": self.context.currency,
            **{
                state: [
                    {"machine": one.machine, "case": one.case, "reason": one.reason}
                    for one in left_out.get(state, ())
                ]
                for state in ("failed", "skipped", "outdated")
            },
        }

    def _money(self, row: Measurement, price: float | None) -> dict[str, object]:
        return {
            "price": price,
            "price_source": price and self.context.prices[row.device].source,
            "items_per_second_per_price": price and row.items_per_second / price,
        }


def state_of(omission: Omission) -> str:
    return "failed" if omission.failed else "outdated" if omission.outdated else "skipped"


def _record(entry: Entry) -> dict[str, object]:
    row = entry.row
    return {
        "machine": row.machine,
        "device": row.device,
        "resources": resources(row),
        "unit": row.unit,
        "items_per_second": row.items_per_second,
        **({"ns_per_day": row.ns_per_day} if row.ns_per_day else {}),
        "low": row.low,
        "high": row.high,
        "seconds": row.seconds,
        "ratio": entry.ratio,
        "base_machine": entry.base.machine,
        "like_for_like": entry.ratio is not None,
        "definition_hash": row.definition_hash,
        "revision": row.revision,
        "runs": row.runs,
        "ranks_share_gpu": row.shares_gpu,
        "fits_in_cache": row.fits_in_cache,
    }


def _against(row: Measurement, base: Measurement) -> Entry:
    ratio = row.items_per_second / base.items_per_second
    return Entry(row, base, ratio if comparable(row, base) else None)
