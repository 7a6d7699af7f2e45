"""The `audit` command. Each subcommand imports the engine only when it runs, which keeps `--help` quick."""

import gc
import os
import signal
import sys
from importlib import import_module
lazy import traceback

import click

lazy from audit.errors import AuditError
lazy from audit.render.text import joined

COMMANDS = ["check", "compare", "rescore", "weights", "replay", "gate", "note", "bind", "init", "explain"]
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"audit.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="claim-audit")
def audit() -> None:
    """Does the stored evidence support what an experiment's write-up says?

    Exit status: 0 no errors; 1 errors; 2 wrong usage, or nothing could be decided; 3 a bug in claim-audit.
    """


def main() -> None:
    # Idle BLAS threads cost more to start than a whole small audit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules and results last until the end, and the collector would walk them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # Click would give Ctrl-C the status of "errors"
        signal.signal(signal.SIGINT, lambda number, _frame: sys.exit(128 + number))
    try:
        audit()
    except Exception as error:
        sys.exit(_report(error))
    finally:
        # It saves a collection at exit. But Triton, which torch loads, would then report its objects as leaked.
        if "triton" not in sys.modules:
            gc.freeze()


def _report(error: Exception) -> int:
    if isinstance(error, AuditError):
        click.echo(joined(f"error: {error}".split("\n")), err=True, nl=False)
        return 2
    lines = "".join(traceback.format_exception(error)).split("\n")
    click.echo(joined([*lines, "This is a bug in claim-audit, not a finding about your files."]), err=True, nl=False)
    return 3
