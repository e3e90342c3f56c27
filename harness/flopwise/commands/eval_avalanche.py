"""`flopwise eval swarm`, `eval gap` and `eval gem`"""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from flopwise.base.errors import ExitStatus, InputError
from flopwise.commands import detectors, gases, options

Events = Annotated[
    int | None, options.whole("Starting electrons. Default: 10000.", "--events", most=None)
]
MaxGain = Annotated[
    int | None,
    options.whole(
        "Stop if one event makes more electrons. Default: 1000000.", "--max-gain", most=10**8
    ),
]

_OWN_OPTIONS = ("field_td", "field_kv_cm", "gap_um", "events", "max_gain")


def _evaluate(what: str, given: Mapping[str, Any]) -> None:
    """`given` holds the command's parameters, by name."""
    from flopwise.base import terminal
    from flopwise.launch.agreement import FEWEST_EVENTS, Agreement
    from flopwise.launch.evaluate import evaluate, print_result
    from flopwise.launch.placement import Placement, optional_flags

    if given.get("both_precisions") and given["precision"] != options.Precision.FP64:
        raise InputError("give --both-precisions or --precision, not both")
    if given.get("both_precisions") and (given["events"] or FEWEST_EVENTS) < FEWEST_EVENTS:
        raise InputError(f"--both-precisions needs at least {FEWEST_EVENTS} --events")
    placement = Placement(given["launcher"], given["threads"], given["device"], given["transport"])
    own = {name: given.get(name) for name in (*_OWN_OPTIONS, "precision", "backend", "seed")}
    with gases.avalanche_binary(given) as mixed, detectors.with_detector(mixed, given) as binary:

        def result(**changes: object) -> dict[str, Any]:
            return evaluate(
                binary, what, optional_flags(**own | changes), placement, given["ranks"]
            )

        if not given.get("both_precisions"):
            print_result(result(), as_json=given["as_json"])
            return
        # Another seed, so that the two samples are independent.
        other = (1 if given["seed"] is None else given["seed"]) ^ 2**63
        found = Agreement(result(precision="fp32", seed=other), result(precision="fp64"))
    if given["as_json"]:
        terminal.print_json(found.document())
    else:
        found.print()
    if found.holds is None:
        raise typer.Exit(ExitStatus.INCONCLUSIVE)
    raise typer.Exit(ExitStatus.FINE if found.holds else ExitStatus.FAILED)


def eval_swarm(
    gas: gases.GasOption,
    field_td: Annotated[float, options.amount("X", "The reduced field E/N, in Td.")],
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    precision: options.PrecisionOption = options.Precision.FP64,
    backend: options.BackendOption = options.Backend.CPU,
    seed: options.Seed = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    device: options.DeviceOption = None,
    launcher: options.Launcher = None,
    transport: options.TransportOption = None,
    as_json: options.Json = False,
) -> None:
    """Mean energy, drift, diffusion and rates of electrons in a uniform field."""
    _evaluate("swarm", locals())


def eval_gap(
    gas: gases.GasOption,
    field_kv_cm: Annotated[float, options.amount("X", "The field, in kV/cm.")],
    gap_um: Annotated[float, options.amount("D", "From the start to the anode, in µm.")],
    events: Events = None,
    max_gain: MaxGain = None,
    pressure_torr: gases.Pressure = None,
    temperature_k: gases.Temperature = None,
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    precision: options.PrecisionOption = options.Precision.FP64,
    backend: options.BackendOption = options.Backend.CPU,
    seed: options.Seed = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    device: options.DeviceOption = None,
    launcher: options.Launcher = None,
    transport: options.TransportOption = None,
    as_json: options.Json = False,
) -> None:
    """The gain of a uniform gap, and when and where its electrons arrive."""
    _evaluate("gap", locals())


def eval_gem(
    gas: gases.GasOption = gases.GEM_GAS,
    both_precisions: Annotated[
        bool, typer.Option("--both-precisions", help="Tell whether FP32 and FP64 agree.")
    ] = False,
    field_map: detectors.FieldMap = None,
    unit: detectors.MapUnit = None,
    solution: detectors.Solution = None,
    repeat_x: detectors.Repeats = None,
    repeat_y: detectors.Repeats = None,
    start: detectors.Start = None,
    start_width_um: detectors.StartWidth = None,
    z_range: detectors.ZRange = None,
    volts: detectors.Volts = None,
    pitch_um: detectors.Pitch = None,
    thickness_um: detectors.Thickness = None,
    outer_hole_um: detectors.OuterHole = None,
    inner_hole_um: detectors.InnerHole = None,
    rim_um: detectors.Rim = None,
    drift_kv_cm: detectors.DriftField = None,
    induction_kv_cm: detectors.InductionField = None,
    events: Events = None,
    max_gain: MaxGain = None,
    pressure_torr: gases.Pressure = None,
    temperature_k: gases.Temperature = None,
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    precision: options.PrecisionOption = options.Precision.FP64,
    backend: options.BackendOption = options.Backend.CPU,
    seed: options.Seed = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    device: options.DeviceOption = None,
    launcher: options.Launcher = None,
    transport: options.TransportOption = None,
    as_json: options.Json = False,
) -> None:
    """The gain of the built-in GEM or of a field map, and where its electrons end."""
    _evaluate("gem", locals())
