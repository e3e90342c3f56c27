"""What the terminal's table and the report both say about noise."""

from flopwise.base.units import percent
from flopwise.results.measurement import Measurement, Rows

MOST_OTHER_LOAD = 0.1
_MOST_SPREAD = 0.1
_MOST_UNSTEADY_SHARE = 0.25


def why_too_busy(rows: Rows) -> str:
    """For the timings of one machine. Empty if it was quiet enough."""
    reasons = []
    if (load := max((row.other_load for row in rows), default=0)) > MOST_OTHER_LOAD:
        reasons.append(f"other programs took {load:.0%} of its cores")
    # Pooled runs differ by more than one run's samples do.
    unsteady = sum(row.runs == 1 and row.spread > _MOST_SPREAD for row in rows)
    if unsteady > _MOST_UNSTEADY_SHARE * len(rows):
        reasons.append(f"{unsteady} of {len(rows)} cases vary by more than ±{_MOST_SPREAD:.0%}")
    return ", and ".join(reasons)


def ceiling_share(row: Measurement) -> str:
    if row.above_ceiling:
        return "above"
    if row.ceiling_fraction is None:
        return ""
    return "≈100%" if row.ceiling_fraction > 1 else percent(row.ceiling_fraction)
