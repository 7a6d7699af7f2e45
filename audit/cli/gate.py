from pathlib import Path

import click

from audit.cli.output import CI_FORMATS, reports
lazy import audit
lazy from audit.atomic import write_atomically
lazy from audit.engine.result import Result
lazy from audit.render import render

_FORMATS = ("text", "json", *CI_FORMATS)


def _formats_and_files(_context: click.Context, _option: click.Option, given: tuple[str, ...]) -> dict[Path, str]:
    pairs = [text.partition("=")[::2] for text in given]
    if not all(name in _FORMATS and file for name, file in pairs):
        raise click.BadParameter(f"write FORMAT=FILE, where FORMAT is one of {', '.join(_FORMATS)}")
    return {Path(file): name for name, file in pairs}


@click.command(short_help="Fail only on what a change introduced.")
@click.option("--since", metavar="REF", help="The branch or commit that the change starts from.")
@click.option("--staged", is_flag=True, help="Audit the index instead of the working tree, for a pre-commit hook.")
@click.option("--accept-suppressions", is_flag=True, help="Let the suppressions that this change adds count.")
@click.option("--also", multiple=True, metavar="FORMAT=FILE", callback=_formats_and_files, help="Write this too.")
@click.option("--no-cache", is_flag=True, expose_value=False, help="Use nothing from an earlier run.")
@reports(*CI_FORMATS)
def gate(since: str | None, staged: bool, accept_suppressions: bool, also: dict[Path, str]) -> Result:
    """Audit the experiments that a change touches, and fail only on the findings that it introduced.

    The change is set against the merge base of HEAD and REF. By default REF is the default branch, or with --staged
    HEAD. The working tree and the index are never altered.
    """
    result = audit.gate(since, staged=staged, accept_suppressions=accept_suppressions, parallel=True)
    for path, output_format in also.items():
        write_atomically(path, render(result, output_format).encode())
    return result
