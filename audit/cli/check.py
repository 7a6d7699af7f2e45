from dataclasses import replace
from pathlib import Path

import click

from audit.cli.output import CI_FORMATS, manifest_option, reports
lazy import audit
lazy from audit.engine.result import Result

artifacts_option = click.option(
    "--artifacts",
    multiple=True,
    metavar="OLD=NEW",
    callback=lambda _context, _option, pairs: dict(pair.rpartition("=")[::2] for pair in pairs),
    help="Weights recorded under OLD are in NEW here.",
)
fetch_option = click.option("--fetch", is_flag=True, help="Download the Hub models that result files name.")
device_option = click.option(
    "--device", default="auto", help="Replay on cpu or cuda:N; by default on every GPU, if any."
)
save_option = click.option(
    "--save", type=click.Path(dir_okay=False, path_type=Path), help="Record the replay's verdicts for `audit check`."
)


@click.command(short_help="Check a write-up's numbers, summaries and outcomes.")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@manifest_option
@click.option("--report", multiple=True, metavar="FILE", help="Check this write-up instead of those that are found.")
@artifacts_option
@fetch_option
@click.option("--replay", is_flag=True, help="Run the models, to tell which weights wrote each condition.")
@device_option
@save_option
@click.option("--show", multiple=True, type=click.Choice(["claims", "skipped"]), help="List these in full.")
@click.option("--verbose", "-v", is_flag=True, help="List each number with its candidate sources, and why one won.")
@click.option("--no-cache", is_flag=True, help="Use nothing from an earlier run, and keep nothing.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Audit N experiments at once.")
@reports("html", *CI_FORMATS)
def check(
    paths: tuple[Path, ...],
    manifest: Path | None,
    report: tuple[str, ...],
    artifacts: dict[str, str],
    fetch: bool,
    replay: bool,
    device: str,
    save: Path | None,
    show: tuple[str, ...],
    verbose: bool,
    no_cache: bool,
    jobs: int | None,
) -> Result:
    """Check everything that the files allow.

    PATH is a result file, a report, an experiment or a tree of experiments; by default the working directory.
    """
    for_page = click.get_current_context().params["output_format"] == "html"
    result = audit.check(
        *paths,
        manifest=manifest,
        reports=report,
        artifacts=artifacts,
        fetch=fetch,
        replay=replay,
        device=device,
        save=save,
        exhibits=for_page,
        verbose=verbose,
        cache=not no_cache,
        jobs=jobs,
    )
    return replace(result, show=(*show, "claims", "candidates") if verbose else show)
