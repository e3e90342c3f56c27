"""What the buyer wants to run: a kernel or a program at a size, or a weighted mix of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flopwise.base.errors import InputError
from flopwise.models.estimates import Estimate
from flopwise.models.sizes import parse_size
from flopwise.results.names import PRECISIONS

MAX_JOBS = 32
INDEPENDENT, SHARED = "independent", "shared"


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    """A job as it was typed."""

    kernel: str
    """Or a program's name."""
    precision: str = ""
    workload: str = ""
    size: int | None = None
    cubed: bool = False
    """Whether the size was typed as N^3."""
    weight: float = 1.0
    use: str = ""
    timestep_fs: float | None = None


class NoOfferError(Exception):
    """There is no figure for these cards. The message says why."""


class ResolvedJob(ABC):
    """A job that can be timed on any card."""

    spec: JobSpec
    size: int
    precision: str
    unit: str
    """What an item is."""
    case: str | None = None
    """The case of the suite that it is, if any."""
    workload = ""
    ns_per_item = 0.0
    """The time that molecular dynamics simulates."""
    usual_use = INDEPENDENT

    @property
    def use(self) -> str:
        return self.spec.use or self.usual_use

    @abstractmethod
    def on_one(self, gpu: str) -> Estimate:
        """Raises NoOfferError."""

    @abstractmethod
    def divided(self, one: Estimate, gpu: str, gpus: int) -> Estimate:
        """One problem on several GPUs. Raises NoOfferError."""


def with_details(spec: JobSpec, details: Sequence[str]) -> JobSpec:
    """Each detail is a precision, a size or a workload's name, which their looks tell apart."""
    for detail in (detail.strip() for detail in details):
        if detail.casefold() in PRECISIONS:
            spec = replace(spec, precision=detail.casefold())
        elif typed := parse_size(detail):
            spec = replace(spec, size=typed[0], cubed=typed[1])
        else:
            spec = replace(spec, workload=detail)
    return spec


def parse_mix(text: str, usual: JobSpec) -> list[JobSpec]:
    """Such as `pme/stmv/fp32=3,avalanche=1`. `usual` has what a job does not say."""
    specs = []
    for part in filter(str.strip, text.split(",")):
        name, _, weight_text = part.replace(":", "=").partition("=")
        try:
            weight = float(weight_text.strip().removesuffix("%") or 1)
        except ValueError:
            weight = math.nan
        if not 0 < weight < 1e30:
            raise InputError(f"--mix: the weight in {part.strip()!r} is not a positive number")
        kernel, *details = name.strip().split("/")
        specs.append(with_details(replace(usual, kernel=kernel, weight=weight), details))
    if not 0 < len(specs) <= MAX_JOBS:
        raise InputError(f"--mix takes 1 to {MAX_JOBS} jobs, such as pme/stmv/fp32=3,avalanche=1")
    return specs
