"""The command line: the list of commands, and how errors and signals end it."""

import signal
import sys
from types import FrameType

import typer

from flopwise.base import streams
from flopwise.base.errors import ExitStatus, InputError, Interrupted, RunError
from flopwise.commands import (
    advise,
    comment,
    compare,
    doctor,
    eval_avalanche,
    eval_field,
    eval_pme,
    fleet,
    gate,
    history,
    report,
    run,
    scale,
)
from flopwise.results.verdict_files import withdraw_verdicts

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

app = typer.Typer(
    help="Checked timings of scientific kernels in FP32 and FP64, on CPUs and GPUs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
physics = typer.Typer(help="Compute a kernel's physics, untimed.", no_args_is_help=True)
physics.command("pme")(eval_pme.eval_pme)
physics.command("swarm")(eval_avalanche.eval_swarm)
physics.command("gap")(eval_avalanche.eval_gap)
physics.command("gem")(eval_avalanche.eval_gem)
physics.command("field")(eval_field.eval_field)

app.command("run")(run.run)
app.command("gate")(gate.gate)
app.command("history")(history.history)
app.command("comment")(comment.comment)
app.command("fleet")(fleet.fleet)
app.command("compare")(compare.compare)
app.command("report")(report.report)
app.command("advise")(advise.advise)
app.command("scale")(scale.scale)
app.command("doctor")(doctor.doctor)
app.add_typer(physics, name="eval")


@app.command("test", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def test() -> None:
    """Build, then run every test, linter and type check (in a checkout)."""
    raise InputError("`test` needs a checkout of the source: run ./flopwise test there")


def _interrupt(number: int, _frame: FrameType | None) -> None:
    # A second Ctrl-C must not cut short the clean-up that the first one starts.
    for other in _STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    raise Interrupted(number)


def _fail(message: object, status: int) -> None:
    print(f"flopwise: {message}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    streams.make_tolerant()
    withdraw_verdicts(sys.argv[1:])
    for number in _STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _interrupt)
    try:
        app(prog_name="flopwise")
    except InputError as error:
        _fail(error, ExitStatus.BAD_INPUT)
    except RunError as error:
        _fail(error, ExitStatus.FAILED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}", ExitStatus.BAD_INPUT)
    except Interrupted as stop:
        _fail(f"stopped by {signal.Signals(stop.signal_number).name}", 128 + stop.signal_number)
