"""What the titles in a table of timings mean. docs/own-timings.md lists them for users."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from flopwise.base.units import SECONDS_A_DAY

_SECONDS = {
    r"ns|nsecs?|nanoseconds?": 1e-9,
    r"[uμ]s|[uμ]secs?|microseconds?": 1e-6,
    r"ms|msecs?|milliseconds?": 1e-3,
    r"s|secs?|seconds?|sekunden?": 1.0,
    r"mins?|minutes?|minuten": 60.0,
    r"h|hrs?|hours?|stunden?": 3600.0,
    r"d|days?": float(SECONDS_A_DAY),
}
_COUNTS = {
    "gpus": r"gpus?|gcds?",
    "nodes": r"nodes?|knoten",
    "cores": r"(cpu )?cores?|cpus?|kerne",
    "ranks": r"(mpi )?(ranks?|tasks?|procs?|process(es)?)|np|mpi",
    "threads": r"((omp|openmp) )?(num )?threads?",
}
"""In the order in which they are taken, where a table has several."""
_COUNTED = "|".join(_COUNTS.values())
_OF = r"((n|no|nr|num|number|total|anzahl|alloc) ?)?(of )?"
_TIME = r"(wall ?|run ?|step ?|solve ?)?times?|wall ?(clock)?|elapsed|duration|t|tts|(lauf)?zeit"
_THROUGHPUT = r"throughput|performance|perf|speed|rate|fom|durchsatz"
_EACH_SECOND = r"[kmgtp]?(flops|lups|teps)|fps"
_PROGRESS = r"[nuμp]s|(time ?)?steps?|it|iters?|iterations?|cycles?|epochs?|days?|years?|sypd"
"""What a job gets through, however large its problem is."""
_SIMULATED = r"simulated|sim|model"
_SUMMED = r"(gpu|node|core|cpu) ?(h|hrs?|hours?|minutes|seconds)|(cpu|core) ?(t|time)|total ?cpu"
"""Over all devices, and so not the time that a job lasts."""
_DERIVED = (
    r"speed ?ups?|eff|efficiency|ideal|linear|std|stdev|stddev|sd|sigma|deviation|variance|error"
    r"|err|limit|date|stamp"
)
_STATUS = r"status|state|exit ?(code|status)?"
_LENGTH = rf"{_OF}((time ?)?steps|iterations|iters|cycles|epochs)"
_RUN = r"((run|rep|repeat|repetition|replica|trial|sample|seed|job|id|no|number) ?){1,3}"
_REMARK = (
    r"notes?|comments?|remarks?|(host|node) ?(name|list)?s?|timestamp|unnamed \d+"
    r"|(start|end|submit)( time)?"
)
_SERIES = (
    r"series|label|name|case|app|application|code|program|machine|system|cluster|version|precision"
    r"|variant|config|configuration|benchmark|problem|dataset|input|model|solver|(gpu|card)( type)?"
)
_SIZE = r"size|cells|atoms|particles|grid|mesh|elements|dofs?|unknowns|points|resolution|nx|n"


class Role(Enum):
    COUNT = auto()
    SHAPE = auto()
    """Such as GPUs for each node."""
    FIGURE = auto()
    SCALING = auto()
    SERIES = auto()
    SIZE = auto()
    LENGTH = auto()
    """Such as the number of steps."""
    STATUS = auto()
    RUN = auto()
    """Tells repeats apart."""
    ASIDE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """What a column of times or throughputs holds."""

    is_rate: bool
    seconds: float | None
    """In its unit of time. None where the title names none."""
    work: str = ""
    """What is done in that time, such as `step`. Empty for a whole run."""
    batch: int = 1
    """How many of `work`."""
    of_each: str = ""
    """The axis for each of which a rate is given, if it is not that of all together."""

    @property
    def adds_up(self) -> bool:
        """Whether it grows with the problem, as cells a second do and steps a second do not."""
        return self.is_rate and not re.fullmatch(rf"(.* )?({_PROGRESS})", words(self.work))


def words(title: str) -> str:
    """`seconds per step` for `Seconds/Step`, `seconds_per_step` and `secondsPerStep`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", title[:200]))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold().replace("/", " per ")))


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", text))


def seconds_in(unit: str) -> float | None:
    return next((s for names, s in _SECONDS.items() if re.fullmatch(names, unit)), None)


def axis_of(title: str) -> str:
    """Empty unless the column counts devices."""
    plain = words(title)
    found = (a for a, p in _COUNTS.items() if re.fullmatch(rf"{_OF}({p})( count| used)?", plain))
    return next(found, "")


def _units_in(some: Sequence[str]) -> set[float]:
    """`3 D` has none. `min` is the minimum, unless it comes last and alone."""
    named = [word for word in re.sub(r"\b\d d\b", "", " ".join(some)).split() if seconds_in(word)]
    is_minimum = len(named) > 1 or some[-1:] != ["min"]
    return {seconds_in(word) or 0 for word in named if not (word == "min" and is_minimum)}


def quantity_of(title: str) -> Quantity | None:
    """Reads it as `NAME UNIT per WORK` or `WORK per UNIT`. None where it is neither, or both."""
    above, *parts = words(title).split(" per ")
    of_each = next(filter(None, map(axis_of, parts)), "")
    below = next((p for p in parts if not axis_of(p)), "").split()
    below = [word for word in below if word not in ("in", "wall", "clock", "wallclock")]
    units = _units_in(above.split())
    if len(units) > 1 or _has(_SUMMED, words(title)):
        return None
    unit = next(iter(units), None)
    is_simulated = _has(_SIMULATED, above)
    is_time = _has(_TIME, above) and not _has("time steps?", above) and not is_simulated
    # As in `time per step (ms)`.
    last = seconds_in(below[-1]) if below[1:] and not _has(_SIMULATED, below[-2]) else None
    period = seconds_in(below[0]) if below and not last else None
    if period and is_time and not unit:  # As in `t / s`.
        return Quantity(is_rate=False, seconds=period) if period < SECONDS_A_DAY else None
    # `ns/day` and `days/day` are rates, `hours/ns` is a time, and `s/day` could be either.
    if period and (not unit or is_simulated or (period >= 1 and not 1 <= unit < SECONDS_A_DAY)):
        work = re.sub(rf"\b({_THROUGHPUT}|time(?! step)|in) ", "", above)
        return Quantity(is_rate=True, seconds=period, work=_as_typed(work, title), of_each=of_each)
    if found := re.search(rf"\b({_EACH_SECOND}|sypd)\b", above):
        seconds = SECONDS_A_DAY if found[0] == "sypd" else 1
        work = "year" if found[0] == "sypd" else _as_typed(found[0][:-1], title)
        return Quantity(is_rate=True, seconds=seconds, work=work, of_each=of_each)
    if not (is_time or unit):
        is_rate = _has(_THROUGHPUT, above)
        return Quantity(is_rate=True, seconds=None, of_each=of_each) if is_rate else None
    if of_each or (period and period >= 1 and not is_time):
        return None
    below = below[:-1] if last and not unit else below
    batch = int(below.pop(0)) if below[1:] and re.fullmatch(r"[1-9]\d{0,8}", below[0]) else 1
    work = " ".join(below) or "step" * _has("step ?time", above)
    return Quantity(is_rate=False, seconds=unit or last, work=_as_typed(work, title), batch=batch)


def _as_typed(work: str, title: str) -> str:
    found = re.search(re.escape(work), title, re.IGNORECASE)
    return found[0] if found else work


def scaling_of(cell: str) -> str:
    """`strong`, `weak`, or empty where the cell says neither."""
    found = re.fullmatch(r"(strong|weak)( ?scaling)?", words(cell))
    return found[1] if found else ""


def role_of(title: str) -> Role:
    plain = words(title)
    roles = {
        Role.COUNT: axis_of(title),
        Role.SHAPE: re.fullmatch(rf"{_OF}({_COUNTED}) per ({_COUNTED})|ppn", plain),
        Role.SCALING: re.fullmatch(
            r"(type of )?scaling( type| mode)?|strong (or |per )?weak", plain
        ),
        Role.STATUS: re.fullmatch(_STATUS, plain),
        Role.LENGTH: re.fullmatch(_LENGTH, plain),
        Role.RUN: re.fullmatch(_RUN, plain),
        Role.ASIDE: not plain
        or _has(f"{_DERIVED}|{_SUMMED}", plain)
        or re.fullmatch(_REMARK, plain),
        Role.FIGURE: quantity_of(title),
        Role.SERIES: re.fullmatch(rf"({_SERIES})( name)?", plain),
        Role.SIZE: _has(_SIZE, plain),
    }
    return next((role for role, applies in roles.items() if applies), Role.UNKNOWN)


def in_order_of_choice(axis: str) -> int:
    return list(_COUNTS).index(axis)
