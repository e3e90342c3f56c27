"""`flopwise eval swarm`, `eval gap` and `eval gem`"""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from flopwise.commands import gases, options

Events = Annotated[
    int | None,
    typer.Option(
        "--events", metavar="N", min=1, max=10**10, help="Starting electrons. Default: 10000."
    ),
]
MaxGain = Annotated[
    int | None,
    typer.Option(
        "--max-gain",
        metavar="N",
        min=1,
        max=10**8,
        help="Stop if one event makes more electrons. Default: 1000000.",
    ),
]

_PASSED_ON = (
    "field_td",
    "field_kv_cm",
    "gap_um",
    "events",
    "max_gain",
    "precision",
    "backend",
    "seed",
)


def _evaluate(what: str, given: Mapping[str, Any]) -> None:
    """`given` holds the command's parameters, by name."""
    from flopwise.launch.evaluate import evaluate, print_result
    from flopwise.launch.placement import Placement, optional_flags

    placement = Placement(given["launcher"], given["threads"], given["device"], given["transport"])
    flags = optional_flags(**{name: given.get(name) for name in _PASSED_ON})
    with gases.avalanche_binary(
        given["gas"],
        given["cross_sections"],
        given["penning"],
        for_other_nodes=bool(given["launcher"]),
    ) as binary:
        result = evaluate(binary, what, flags, placement, given["ranks"])
    print_result(result, as_json=given["as_json"])


def eval_swarm(
    gas: gases.Gas,
    field_td: Annotated[
        float,
        typer.Option(metavar="X", callback=options.positive, help="The reduced field E/N, in Td."),
    ],
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    precision: options.PrecisionOption = options.Precision.FP64,
    backend: options.BackendOption = options.Backend.CPU,
    seed: options.Seed = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    device: options.Device = None,
    launcher: options.Launcher = None,
    transport: options.Transport = None,
    as_json: options.Json = False,
) -> None:
    """Mean energy, drift, diffusion and rates of electrons in a uniform field."""
    _evaluate("swarm", locals())


def eval_gap(
    gas: gases.Gas,
    field_kv_cm: Annotated[
        float, typer.Option(metavar="X", callback=options.positive, help="The field, in kV/cm.")
    ],
    gap_um: Annotated[
        float,
        typer.Option(
            metavar="D", callback=options.positive, help="From the start to the anode, in µm."
        ),
    ],
    events: Events = None,
    max_gain: MaxGain = None,
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    precision: options.PrecisionOption = options.Precision.FP64,
    backend: options.BackendOption = options.Backend.CPU,
    seed: options.Seed = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    device: options.Device = None,
    launcher: options.Launcher = None,
    transport: options.Transport = None,
    as_json: options.Json = False,
) -> None:
    """The gain of a uniform gap, and when and where its electrons arrive."""
    _evaluate("gap", locals())


def eval_gem(
    gas: gases.Gas = "ar:80,co2:20",
    events: Events = None,
    max_gain: MaxGain = None,
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    precision: options.PrecisionOption = options.Precision.FP64,
    backend: options.BackendOption = options.Backend.CPU,
    seed: options.Seed = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    device: options.Device = None,
    launcher: options.Launcher = None,
    transport: options.Transport = None,
    as_json: options.Json = False,
) -> None:
    """The gain of Garfield++'s example GEM, and where its electrons end."""
    _evaluate("gem", locals())
