import click

lazy from audit.engine.registry import check_named, installed_checks
lazy from audit.render import explanations


@click.command(short_help="Describe a check, or list them all.")
@click.argument("check_id", metavar="[CHECK]", required=False)
@click.option("--markdown", is_flag=True, help="Print the manual page of all checks.")
def explain(check_id: str | None, markdown: bool) -> None:
    """Say what CHECK reports, why it matters and how to mend it. Without CHECK, list the checks."""
    if check_id:
        click.echo(explanations.one(check_named(check_id)), nl=False)
    else:
        click.echo((explanations.manual if markdown else explanations.overview)(installed_checks()), nl=False)
