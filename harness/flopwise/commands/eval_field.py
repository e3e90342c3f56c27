"""`flopwise eval field`"""

from pathlib import Path
from typing import Annotated

import typer

from flopwise.base.errors import InputError
from flopwise.commands import detectors, options

_PICTURES = (".png", ".svg", ".pdf")


def eval_field(
    field_map: Annotated[Path, typer.Option(metavar="DIR", help=detectors.MAP_HELP)],
    at: Annotated[str, options.text("X,Y,Z", "The point, in µm.")],
    unit: detectors.MapUnit = None,
    solution: detectors.Solution = None,
    repeat_x: detectors.Repeats = None,
    repeat_y: detectors.Repeats = None,
    z_range: detectors.ZRange = None,
    output: Annotated[
        Path | None,
        options.text("FILE", "Draw a cut through the point: PNG, SVG or PDF.", "--output", "-o"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """The potential and the field at a point of a field map."""
    given = locals()
    from flopwise.launch import binaries
    from flopwise.launch.evaluate import evaluate, print_result
    from flopwise.launch.placement import Placement

    if output and output.suffix.lower() not in _PICTURES:
        raise InputError(f"-o takes a file that ends in .png, .svg or .pdf, and not {output}")
    if z_range and not output:
        raise InputError("--z-range sets the height of the picture: give -o too")
    flags = [f"--at={at}", *["--cut"] * bool(output)]
    with detectors.with_detector(binaries.find("avalanche"), given) as binary:
        result = evaluate(binary, "field", flags, Placement(), None)
    if output:
        from flopwise_plots.draw_cut import draw_cut

        cut = (result.pop(f"cut_{name}") for name in ("extent_um", "potential_v", "materials"))
        draw_cut(output, [float(um) for um in at.split(",")], *cut)
        result["picture"] = str(output)
    print_result(result, as_json=as_json)
