from pathlib import Path
from typing import Literal

import click

from audit.cli.output import reports
lazy import audit
lazy from audit.engine.claim_records import Claim
lazy from audit.engine.result import Result
lazy from audit.render.text import joined
lazy from audit.render.text.bind import format_review_prompt


class _TerminalReviewer:
    """Asks on standard error, so that standard output holds only the result."""

    def __init__(self) -> None:
        self._has_quit = False

    def __call__(self, claim: Claim) -> int | Literal["none"] | None:
        if self._has_quit:
            return None
        click.echo(joined(format_review_prompt(claim)), err=True, nl=False)
        numbers = [str(number) for number, candidate in enumerate(claim.candidates, 1) if candidate.binding]
        try:
            answer = click.prompt(
                "Bind to a source, n: quotes no evidence, s: skip, q: save and quit",
                type=click.Choice([*numbers, "n", "s", "q"]),
                default="s",
                err=True,
            )
        except click.Abort:  # the input has ended
            answer = "q"
        self._has_quit = answer == "q"
        return int(answer) - 1 if answer in numbers else "none" if answer == "n" else None


@click.command(short_help="Bind the verified numbers in audit.toml.")
@click.argument("path", default=".", type=click.Path(path_type=Path))
@click.option("--review", is_flag=True, help="Step through the ambiguous numbers, and choose a source for each.")
@click.option("--prune", is_flag=True, help="First remove the entries that no longer fit any number.")
@reports()
def bind(path: Path, review: bool, prune: bool) -> Result:
    """Write a binding for each verified number, so that any later mismatch is an error.

    PATH is a write-up, an experiment or a tree of experiments; by default the working directory. The bindings go into
    each experiment's audit.toml, whose comments and entries are kept.
    """
    return audit.bind(path, review=_TerminalReviewer() if review else None, prune=prune)
