from pathlib import Path

import click

lazy import audit
lazy from audit.evidence.location import shown
lazy from audit.render.text import joined


@click.command(short_help="Write audit.toml from what was inferred.")
@click.argument("path", default=".", type=click.Path(path_type=Path))
def init(path: Path) -> None:
    """Write audit.toml for the experiment at PATH, with the keys, outcomes and scorers that were inferred.

    An existing manifest is never changed.
    """
    click.echo(joined(f"Wrote {shown(written)}" for written in audit.init(path)), nl=False)
