import pytest

from flopwise import locations
from flopwise.results.file import read_result
from flopwise.scaling.timings import timings_of


@pytest.fixture(scope="session")
def h100_file():
    return locations.checkout() / "results/h100-sxm.json"


@pytest.fixture(scope="session")
def h100(h100_file):
    """The bundled H100's timings, by case."""
    return {timing.row.case: timing for timing in timings_of([read_result(h100_file)])}
