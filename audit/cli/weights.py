from pathlib import Path
from typing import Any

import click

from audit.cli.output import reports
lazy from audit.engine.result import Result
lazy from audit.engine.weights import weights as run_weights


@click.command(short_help="Is this checkpoint that base plus those adapters?")
@click.argument("target")
@click.option("--base", required=True, metavar="MODEL", help="The model that TARGET is said to be built on.")
@click.option("--adapter", "adapters", multiple=True, metavar="ADAPTER", help="Said to be merged; repeat in order.")
@click.option("--candidate", "candidates", multiple=True, metavar="PATH", help="Another adapter or base to try.")
@click.option("--quick", is_flag=True, help="Read a sample of rows. This can refute a merge, but not verify it.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, or a torch device such as cuda:1.")
@click.option("--allow-pickle", is_flag=True, help="Read .bin files, with torch's weights-only loader.")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Write a record for `audit check`.")
@reports()
def weights(**arguments: Any) -> Result:
    """Is the checkpoint TARGET the base plus these adapters? If TARGET is an adapter, does it fit the base?

    Each model is a folder, a safetensors file, or a Hub id such as org/name or org/name@revision.
    """
    return run_weights(**arguments)
