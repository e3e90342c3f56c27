"""The letters with which the terminal's tables qualify a timing."""

from flopwise_plots.tables import Measurement

FOOTNOTES = {
    "c": "the working set fits in cache",
    "s": "ranks share a GPU, so this is not multi-GPU scaling",
    "t": "the GPU was throttled",
    "n": "the ranks are on several nodes",
}


def marks(entry: Measurement) -> str:
    throttled, nodes = entry.extras.get("gpu_throttled"), entry.extras.get("nodes", 1)
    flags = (entry.fits_in_cache, entry.shares_gpu, throttled, nodes > 1)
    letters = "".join(letter for letter, flag in zip(FOOTNOTES, flags, strict=True) if flag)
    return f"({letters})" if letters else ""
