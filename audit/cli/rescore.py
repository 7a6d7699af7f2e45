from pathlib import Path

import click

from audit.cli.output import manifest_option, reports
lazy import audit
lazy from audit.engine.result import Result


@click.command(short_help="Score stored responses again, and list what flips.")
@click.argument("result", type=click.Path(path_type=Path))
@click.option(
    "--scorer",
    metavar="S",
    help="exact, normalised, numeric, choice, loglikelihood, json, f1, math, dsl, regex:PATTERN, an installed one, "
    "or your own as FILE.py:FUNCTION. By default, the one that fits.",
)
@manifest_option
@reports()
def rescore(result: Path, scorer: str | None, manifest: Path | None) -> Result:
    """Score the responses in the file RESULT again, from their raw text, and list the outcomes that change."""
    return audit.rescore(result, scorer=scorer, manifest=manifest)
