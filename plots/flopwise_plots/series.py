"""The table that a history is drawn from: one case on one machine, over a series of runs."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class HistoryPoint:
    """One run."""

    label: str
    commit: str
    file: str
    seconds: float
    fitted_seconds: float


@dataclass(frozen=True)
class Shift:
    """A change of time between two runs, which go by their index and their label."""

    from_index: int
    index: int
    from_label: str
    label: str
    ratio: float
    changes: Sequence[str]
    """What differs between the two, beside the code."""

    def size(self) -> str:
        return f"{self.ratio - 1:+.1%}"

    def context(self) -> str:
        return f" (also changed: {'; '.join(self.changes)})" if self.changes else ""


@dataclass(frozen=True)
class Series:
    name: str
    machine: str
    ratio: float
    """The latest fitted time over the first of the same definition."""
    change_points: Sequence[Shift]
    drifts: Sequence[Shift]
    redefined_at: Sequence[int]
    points: Sequence[HistoryPoint]
    metric: str = "real"
    noise_hides: float | None = None
    """The largest change that could go unseen, if that is over the threshold and none was found."""
    newest_ratio: float | None = None
    """The newest run's time over the fit's, if it is far off."""

    @property
    def has_moved(self) -> bool:
        return bool(self.change_points or self.drifts or self.redefined_at or self.newest_ratio)

    def remarks(self) -> list[str]:
        """In the order of the runs."""
        steps = [
            (step.index, f"time {step.size()} at {step.label}{step.context()}")
            for step in self.change_points
        ]
        drifts = [
            (d.index, f"time drifts {d.size()} from {d.from_label} to {d.label}{d.context()}")
            for d in self.drifts
        ]
        breaks = [(i, f"redefined at {self.points[i].label}") for i in self.redefined_at]
        remarks = [text for _, text in sorted(steps + drifts + breaks)]
        if self.newest_ratio:
            remarks.append(
                f"the newest run, {self.points[-1].label}, is far off: time "
                f"{self.newest_ratio - 1:+.1%}. Another run would show whether that lasts"
            )
        if self.noise_hides:
            remarks.append(f"too noisy to tell: a change of {self.noise_hides:.0%} could go unseen")
        return remarks
