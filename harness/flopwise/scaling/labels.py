"""The labels of curves in a figure's key."""

from collections.abc import Sequence
from dataclasses import replace

from flopwise.base.errors import InputError
from flopwise.base.units import si
from flopwise.base.words import listed, one_line
from flopwise.models.kernels import model_of
from flopwise.results.measurement import Measurement
from flopwise_plots.curves import Curve


def label_of(row: Measurement) -> str:
    """Such as `Halo 512³, FP32` or `PME jac, 23.6 k atoms, FP32`. The row is a curve's first."""
    size, head = row.size, model_of(row).title(row)
    details = []
    if size and size.dimensions == 3:
        head += f" {size.value}³"
    else:
        head += f" {row.workload.removesuffix(str(size.value) if size else '')}".rstrip()
        details += [f"{si(size.value)} {size.unit.split()[-1]}"] if size else []
    shown = ("times", "scaling", "step", size.option if size else "")
    details += [f"{key} {value}" for key, value in row.options.items() if key not in shown]
    return ", ".join([head, *details, row.precision.upper()])


def relabelled(curves: Sequence[Curve], changes: Sequence[str]) -> list[Curve]:
    """Each change is OLD=NEW, where OLD is a label or a name. A lone curve needs only NEW."""
    known = list(dict.fromkeys(curve.label for curve in curves if curve.scales))
    result = list(curves)
    for change in changes:
        text = f"{known[0]}={change}" if len(known) == 1 and "=" not in change else change
        news = [_new_label(curve, text) for curve in curves]
        if not any(news):
            labels = listed(repr(one_line(label, 80)) for label in known[:12]) if known else "none"
            raise InputError(
                f"--label {change!r} is not OLD=NEW with OLD a label. There are {labels}"
            )
        result = [replace(c, label=new or c.label) for c, new in zip(result, news, strict=True)]
    return result


def _new_label(curve: Curve, change: str) -> str:
    """Either side may have an equals sign of its own."""
    for place in (place for place, letter in enumerate(change) if letter == "="):
        if change[:place].strip().casefold() in (curve.label.casefold(), curve.name.casefold()):
            return change[place + 1 :].strip()
    return ""
