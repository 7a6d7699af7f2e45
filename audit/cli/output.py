"""The options and the ending that every reporting command shares."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

lazy from audit.atomic import write_atomically
lazy from audit.engine.result import Result
lazy from audit.render import render

CI_FORMATS = ("sarif", "github", "markdown")

manifest_option = click.option(
    "--manifest", type=click.Path(dir_okay=False, path_type=Path), help="Use this manifest instead of audit.toml."
)


def reports(*extra_formats: str) -> Callable[[Callable[..., Result]], Callable[..., None]]:
    """Turn a function that returns a result into a command body that prints it and exits with its status."""
    formats = click.Choice(["text", "json", *extra_formats])

    def decorate(job: Callable[..., Result]) -> Callable[..., None]:
        @click.option("--format", "output_format", type=formats, default="text", help="What to print.")
        @click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
        @click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
        @functools.wraps(job)
        def command(output_format: str, output: Path | None, strict: bool, **arguments: Any) -> None:
            result = job(**arguments)
            content = render(result, output_format).encode()
            if output:
                write_atomically(output, content)
            else:
                click.echo(content, nl=False)
            sys.exit(result.exit_status(strict=strict))

        return command

    return decorate
