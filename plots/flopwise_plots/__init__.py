"""Figures and the HTML report. Takes tables and runs nothing."""

from collections.abc import Iterable
from pathlib import Path

from flopwise_plots.tables import Background, Measurement, Omission

__all__ = ["Background", "Measurement", "Omission", "write_report"]


def write_report(
    measurements: Iterable[Measurement],
    skipped: Iterable[Omission],
    out_dir: Path,
    background: Background | None = None,
) -> Path:
    """Write `out_dir/index.html` with its figures and their tables, and return the page's path.

    Other files in `out_dir` are left alone. Raises OSError where the folder cannot be written.
    """
    # matplotlib is slow to import, and most commands draw nothing.
    from flopwise_plots.report import write

    return write(list(measurements), list(skipped), Path(out_dir), background)
