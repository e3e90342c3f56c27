"""What the buyer wants to run: a kernel at a precision and a size, or a weighted mix of them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flopwise.advice.estimates import Estimator
from flopwise.errors import InputError
from flopwise_plots.selection import COUNT_OPTION
from flopwise_plots.tables import Measurement

PRECISIONS = ("fp32", "fp64")
MAX_JOBS = 32

_SIZE = re.compile(
    r"(\d{1,3}(?:[,_ ]\d{3})+|-?\d{1,30}(?:\.\d+)?(?:e\+?\d{1,2})?) ?([km]?)(\^3|³)?"
)
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6}
_PME_SHAPES = ("jac", "factorix", "cellulose", "stmv")
# What a size counts, and the most that the kernel takes.
_SIZES = {
    "avalanche": ("starting electrons", 10**9),
    "halo": ("cells along an edge", 10**4),
    "pme": ("atoms", 10**8),
}


@dataclass(frozen=True, kw_only=True)
class Wish:
    """A job as it was typed."""

    kernel: str
    precision: str
    workload: str = ""
    size: int | None = None
    weight: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Job:
    wish: Wish
    rows: Sequence[Measurement]
    """The measured case that it is, or those on either side of its size."""
    family: Sequence[Measurement]
    """The same problem at every measured size, smallest first."""

    @property
    def case(self) -> str | None:
        """None for a size that is no case of the suite."""
        exact = self.wish.size is None or self.wish.size == size_of(self.rows[0])
        return self.rows[0].case if exact else None

    @property
    def size(self) -> int:
        return self.wish.size or size_of(self.rows[0])

    @property
    def workload(self) -> str:
        return self.rows[0].workload if self.case or self.wish.kernel == "avalanche" else ""

    def __str__(self) -> str:
        kernel = self.wish.kernel
        name = "" if kernel == "halo" else self.workload
        size = f"{self.size:,} {_SIZES[kernel][0]}" if kernel in _SIZES else ""
        details = ", ".join(filter(None, [name, size]))
        return f"{kernel} ({details}) in {self.wish.precision.upper()}"


def size_of(row: Measurement) -> int:
    text = row.workload if row.kernel == "halo" else row.options.get(COUNT_OPTION, "")
    return max(int(text) if text.isdecimal() and len(text) < 19 else round(row.items), 1)


def with_details(wish: Wish, details: Sequence[str]) -> Wish:
    """Each detail is a precision, a size or a workload's name, which their looks tell apart."""
    for detail in (detail.strip() for detail in details):
        if detail.casefold() in PRECISIONS:
            wish = replace(wish, precision=detail.casefold())
        elif found := _SIZE.fullmatch(detail.casefold()):
            size = min(float(re.sub("[,_ ]", "", found[1])) * _MULTIPLES[found[2]], 1e18)
            size **= 3 if found[3] and wish.kernel.casefold() != "halo" else 1
            if re.fullmatch(r"\d+\.\d{3}", detail):
                raise InputError(f"write the size {detail!r} without its dot")
            if not 1 <= size < 1e18 or abs(size - round(size)) > 1e-6:
                raise InputError(f"a size is a whole number from 1 up, and {detail!r} is not")
            wish = replace(wish, size=round(size))
        else:
            wish = replace(wish, workload=detail)
    return wish


def parse_mix(text: str, precision: str) -> list[Wish]:
    """Such as `pme/stmv/fp32=3,avalanche=1`."""
    wishes = []
    for part in filter(str.strip, text.split(",")):
        name, _, weight_text = part.replace(":", "=").partition("=")
        try:
            weight = float(weight_text.strip().removesuffix("%") or 1)
        except ValueError:
            weight = math.nan
        if not 0 < weight < 1e30:
            raise InputError(f"--mix: the weight in {part.strip()!r} is not a positive number")
        kernel, *details = name.strip().split("/")
        wishes.append(
            with_details(Wish(kernel=kernel, precision=precision, weight=weight), details)
        )
    if not 0 < len(wishes) <= MAX_JOBS:
        raise InputError(f"--mix takes 1 to {MAX_JOBS} jobs, such as pme/stmv/fp32=3,avalanche=1")
    return wishes


def kernels(estimator: Estimator) -> list[str]:
    return sorted({row.kernel for row in estimator.plain_cases()})


def resolve(wish: Wish, estimator: Estimator) -> Job:
    """Find the measured cases that stand for it."""
    known = {name.casefold(): name for name in kernels(estimator)}
    if wish.kernel.casefold() not in known:
        names = ", ".join(known.values())
        raise InputError(f"no GPU result has a kernel {wish.kernel!r}. There are: {names}")
    wish = replace(wish, kernel=known[wish.kernel.casefold()])
    rows = [row for row in estimator.plain_cases() if row.kernel == wish.kernel]
    workloads = {row.workload.casefold(): row.workload for row in rows}
    wish = replace(wish, workload=workloads.get(wish.workload.casefold(), wish.workload))
    case = estimator.headline_case(wish.kernel, wish.precision, wish.workload)
    if case is None:
        names = ", ".join(sorted({r.workload for r in rows if r.precision == wish.precision}))
        raise InputError(
            f"no GPU result has {wish.kernel} {wish.workload!r} in {wish.precision}. "
            f"There are: {names or 'none'}"
        )
    headline = next(row for row in rows if row.case == case)
    family = sorted((row for row in rows if _same_problem(row, headline)), key=size_of)
    if wish.size is None:
        return Job(wish=wish, rows=[headline], family=family)
    _check_size(wish)
    below = [row for row in family if size_of(row) <= wish.size][-1:]
    above = [row for row in family if size_of(row) > wish.size][:1]
    exact = below and size_of(below[0]) == wish.size
    return Job(wish=wish, rows=below if exact else below + above, family=family)


def _same_problem(row: Measurement, headline: Measurement) -> bool:
    if row.precision != headline.precision:
        return False
    water = row.kernel == "pme" and {row.workload, headline.workload} <= set(_PME_SHAPES)
    return water or row.kernel == "halo" or row.workload == headline.workload


def _check_size(wish: Wish) -> None:
    if wish.kernel not in _SIZES or (wish.workload and wish.kernel != "avalanche"):
        raise InputError(f"for {wish.kernel}, a workload's name already fixes the size")
    what, most = _SIZES[wish.kernel]
    if (wish.size or 0) > most:
        raise InputError(f"the size of {wish.kernel} counts {what}, and the limit is {most:,}")
