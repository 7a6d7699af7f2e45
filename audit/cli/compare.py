from typing import Any

import click

from audit.cli.output import manifest_option, reports
lazy from audit.engine.compare import compare as run_compare
lazy from audit.engine.result import Result


@click.command()
@click.argument("baseline")
@click.argument("treatment")
@click.option("--metric", metavar="M", help="A field, `hits>0`, or `any(samples[].ok)`. Default: the only outcome.")
@click.option("--key", default="", metavar="A,B", help="The fields that name an item. Default: inferred.")
@click.option("--group", metavar="G", help="The field to split the items by. Default: inferred.")
@click.option("--where", multiple=True, metavar="F=V", help="Use only these rows of both sides. May be repeated.")
@click.option("--factor", "factors", multiple=True, metavar="S", help="A setting that differs on purpose.")
@manifest_option
@reports()
def compare(key: str, **arguments: Any) -> Result:
    """Paired statistics for two runs, and whether they are comparable.

    BASELINE and TREATMENT are each a result file, or FILE::CONDITION for a file that holds several.
    """
    return run_compare(key=[name.strip() for name in key.split(",") if name.strip()], **arguments)
