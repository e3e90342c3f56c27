"""What the titles in a table of timings mean. docs/own-timings.md lists them for users."""

import re
import unicodedata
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
_DERIVED = (
    r"speed ?ups?|eff|efficiency|ideal|linear|std|stdev|stddev|sd|sigma|deviation|variance|error"
    r"|err|(gpu|node|core|cpu) ?(h|hours?|seconds)(?! per)|limit|date|start|end|stamp"
)
_RUN = r"((run|rep|repeat|repetition|replica|trial|sample|seed|job|id|no|number) ?){1,3}"
_REMARK = (
    r"notes?|comments?|remarks?|status|state|(host|node) ?(name|list)?s?|timestamp|unnamed \d+"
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
    of_each: str = ""
    """The axis for each of which a rate is given, if it is not that of all together."""

    @property
    def adds_up(self) -> bool:
        """Whether it grows with the problem, as cells a second do and steps a second do not."""
        return self.is_rate and not re.fullmatch(rf"(.* )?({_PROGRESS})", self.work)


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


def quantity_of(title: str) -> Quantity | None:
    above, *below = words(title).split(" per ")
    of_each = next(filter(None, map(axis_of, below)), "")
    below = [part for part in below if not axis_of(part)]
    # `min` may stand for the minimum, so any other unit comes before it.
    units = sorted(filter(None, map(seconds_in, above.split())), key=lambda unit: unit == 60)
    period = seconds_in(below[0].split()[0]) if below else None
    is_time = _has(_TIME, above) and not _has("time steps?", above)
    if is_time and period and not units and len(below[0].split()) == 1:  # As in `t / s`.
        return Quantity(is_rate=False, seconds=period)
    # In `hours/ns` the simulated time stands below.
    if period and period >= 1:
        work = re.sub(rf"\b({_THROUGHPUT}|in) ", "", above)
        return Quantity(is_rate=True, seconds=period, work=work, of_each=of_each)
    if found := re.search(rf"\b({_EACH_SECOND}|sypd)\b", above):
        seconds = SECONDS_A_DAY if found[0] == "sypd" else 1
        work = "year" if found[0] == "sypd" else found[0].removesuffix("s")
        return Quantity(is_rate=True, seconds=seconds, work=work, of_each=of_each)
    if _has(_THROUGHPUT, above) and not units:
        return Quantity(is_rate=True, seconds=None, of_each=of_each)
    if _has("min", above) and not re.search(r"\bmin$", above):
        units = [unit for unit in units if unit != 60]
    after = [unit for part in below for unit in map(seconds_in, part.split()[1:]) if unit]
    if not (is_time or units) or of_each:
        return None
    first, *rest = below[0].split() if below else ["step" * _has("step ?time", above)]
    work = " ".join([first, *(word for word in rest if word != "in" and not seconds_in(word))])
    return Quantity(is_rate=False, seconds=next(iter(units + after), None), work=work)


def scaling_in(text: str, *, whole: bool = False) -> set[str]:
    plain = words(text)
    if whole and not re.fullmatch(r"(strong|weak)( scaling)?", plain):
        return set()
    return set(re.findall(r"\b(strong|weak)", plain))


def role_of(title: str) -> Role:
    plain = words(title)
    roles = {
        Role.COUNT: axis_of(title),
        Role.SHAPE: re.fullmatch(rf"{_OF}({_COUNTED}) per ({_COUNTED})|ppn", plain),
        Role.SCALING: re.fullmatch(
            r"(type of )?scaling( type| mode)?|strong (or |per )?weak", plain
        ),
        Role.RUN: re.fullmatch(_RUN, plain),
        Role.ASIDE: not plain or _has(_DERIVED, plain) or re.fullmatch(_REMARK, plain),
        Role.FIGURE: quantity_of(title),
        Role.SERIES: re.fullmatch(rf"({_SERIES})( name)?", plain),
        Role.SIZE: _has(_SIZE, plain),
    }
    return next((role for role, applies in roles.items() if applies), Role.UNKNOWN)


def in_order_of_choice(axis: str) -> int:
    return list(_COUNTS).index(axis)
