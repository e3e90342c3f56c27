import pytest

from flopwise_plots import Measurement


@pytest.fixture(scope="session")
def row():
    """`row("k/w/fp32/gpu/ranks:2/order:5", rate)` makes a measurement of `items` items."""

    def make(case, rate=1e9, *, items=1e6, machine="A", **fields):
        kernel, workload, precision, backend, ranks, *options = case.split("/")
        count = int(ranks.removeprefix("ranks:"))
        defaults = {
            "machine": machine,
            "device": f"{backend.upper()} {machine}",
            "case": case,
            "kernel": kernel,
            "workload": workload,
            "precision": precision,
            "backend": backend,
            "ranks": count,
            "options": dict(option.split(":") for option in options),
            "gpus": 0 if backend == "cpu" else count,
            "unit": "cells",
            "items_per_second": rate,
            "low": rate * 0.5,
            "high": rate * 1.25,
            "seconds": items / rate if rate else 0,
            "check_error": 1e-7,
            "check_limit": 1e-5,
        }
        return Measurement(**defaults | fields)

    return make
