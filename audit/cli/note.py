from datetime import datetime
from pathlib import Path

import click

from audit.cli.check import artifacts_option
from audit.cli.output import manifest_option, reports
lazy import audit
lazy from audit.engine.result import Result
lazy from audit.render.text.note import account


def _as_diff(context: click.Context, _option: click.Parameter, given: bool) -> None:
    if given:
        context.default_map = {"output_format": "diff"}


@click.command(short_help="Write correction notes, and mend the wrong numbers.")
@click.argument("path", default=".", type=click.Path(path_type=Path))
@manifest_option
@artifacts_option
@click.option(
    "--diff",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_as_diff,
    help="Print the edits instead of the notes.",
)
@click.option("--apply", is_flag=True, help="Make the edits, and log them in CORRECTIONS.md.")
@click.option("--unsafe", is_flag=True, help="Also edit the errors whose source is only inferred.")
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Log this date, not today's.")
@click.option("--no-cache", is_flag=True, expose_value=False, help="Use nothing from an earlier run.")
@reports("diff")
def note(
    path: Path, manifest: Path | None, artifacts: dict[str, str], apply: bool, unsafe: bool, date: datetime | None
) -> Result:
    """Write a correction note, in Markdown, for each fault that `audit check` finds.

    PATH is a report, an experiment or a tree of experiments; by default the working directory. --apply edits only
    a number that is bound, or that was verified in an earlier commit under the same labels, and only if its evidence
    is undisputed and its sentence still holds. The rest get a proposed sentence. Warnings are never edited.
    """
    result = audit.note(path, manifest=manifest, artifacts=artifacts, unsafe=unsafe)
    if apply:
        result = result.apply(date.date() if date else None)
    # Standard output holds only what can be published, and this follows it.
    click.get_current_context().call_on_close(lambda: click.echo(account(result), err=True, nl=False))
    return result
