from typing import Any

import click

from audit.cli.check import artifacts_option, device_option, fetch_option, save_option
from audit.cli.output import manifest_option, reports
lazy import audit
lazy from audit.engine.result import Result


@click.command(short_help="Did these weights write these responses?")
@click.argument("result")
@click.option("--base", metavar="MODEL", help="The base model, in place of the declared one.")
@click.option(
    "--adapter", "adapters", multiple=True, metavar="ADAPTER", help="In place of the declared one, or `none`."
)
@click.option("--candidate", "candidates", multiple=True, metavar="PATH", help="Another adapter or model to try.")
@click.option("--all", "every_item", is_flag=True, help="Score every response, even once the answer is certain.")
@device_option
@manifest_option
@artifacts_option
@fetch_option
@save_option
@reports()
def replay(**arguments: Any) -> Result:
    """Score the responses in RESULT under the declared weights, the bare base and the experiment's other adapters.

    RESULT is a file, or FILE::CONDITION. Each model is a folder or a Hub id.
    Exit status: 0 confirmed, 1 refuted, 2 undecidable.
    """
    return audit.replay_responses(**arguments)
