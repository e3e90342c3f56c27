"""`flopwise eval swarm`"""

from typing import Annotated

import typer

from flopwise.commands import gases, options


def eval_swarm(
    gas: Annotated[str, typer.Option(metavar="SPEC", help=gases.GAS_HELP)],
    field_td: Annotated[
        float,
        typer.Option(metavar="X", callback=options.positive, help="The reduced field E/N, in Td."),
    ],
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
    from flopwise.launch.evaluate import evaluate, print_result
    from flopwise.launch.placement import Placement, optional_flags

    placement = Placement(launcher, threads, device, transport)
    flags = optional_flags(field_td=field_td, precision=precision, backend=backend, seed=seed)
    with gases.avalanche_binary(gas) as binary:
        print_result(evaluate(binary, "swarm", flags, placement, ranks), as_json=as_json)
