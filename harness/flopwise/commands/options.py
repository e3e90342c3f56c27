"""Options that several commands share."""

import math
from enum import StrEnum
from typing import Annotated, Any

import typer

MAX_RANKS = 1_000_000


class Precision(StrEnum):
    FP32 = "fp32"
    FP64 = "fp64"


class Metric(StrEnum):
    REAL = "real"
    CPU = "cpu"


class Backend(StrEnum):
    CPU = "cpu"
    GPU = "gpu"


def _positive(value: float | None) -> float | None:
    """A range would let NaN through."""
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter(f"{value} is not a positive number")
    return value


def text(metavar: str, meaning: str, *flags: str) -> Any:
    """Without `flags`, an option is named after its parameter."""
    return typer.Option(*flags, metavar=metavar, help=meaning)


def whole(meaning: str, *flags: str, least: int = 1, most: int | None = MAX_RANKS) -> Any:
    return typer.Option(*flags, metavar="N", min=least, max=most, help=meaning)


def amount(metavar: str, meaning: str, *flags: str, **bounds: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, callback=_positive, help=meaning, **bounds)


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
PrecisionOption = Annotated[Precision, typer.Option("--precision", help="The arithmetic.")]
MetricOption = Annotated[
    Metric | None,
    typer.Option("--metric", help="Wall or CPU time. Default: wall, unless it is disturbed."),
]
BackendOption = Annotated[Backend, typer.Option("--backend", help="Where to compute.")]
Seed = Annotated[
    int | None, whole("Seed of the random numbers.", "--seed", least=0, most=2**64 - 1)
]
Ranks = Annotated[int | None, whole("MPI ranks. Default: 1.", "--ranks")]
RankCounts = Annotated[
    list[int] | None,
    whole("MPI ranks. May be repeated. Default: 1, and then one per GPU (at least 2).", "--ranks"),
]
Filter = Annotated[str | None, text("REGEX", "Only the cases whose names match.", "--filter")]
PriceColumn = Annotated[
    str | None,
    text(
        "COLUMN",
        "The title or number of the column of --prices that has the price of one card.",
        "--price-column",
    ),
]
Threshold = Annotated[
    float | None, amount("PERCENT", "The change of time that matters. Default: 5.", "--threshold")
]
Threads = Annotated[
    int | None, whole("Threads per rank. Default: its share of the cores.", "--threads", most=None)
]
DeviceOption = Annotated[
    str | None, text("I[,J...]", "The GPUs that ranks take in turn. Default: all.", "--device")
]
Launcher = Annotated[
    str | None,
    text(
        "COMMAND",
        'Start ranks with this in place of mpirun, such as "srun --gpus-per-node=4".',
        "--launcher",
    ),
]
TransportOption = Annotated[
    str | None, text("NAME", "How ranks exchange GPU data. Default: auto.", "--transport")
]
