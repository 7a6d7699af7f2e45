import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from audit.engine.check import CheckResult, ExperimentAudit
from audit.evidence.findings import Skipped
from audit.evidence.location import shown
from audit.render.digest import numbers_line, outcome_of, suppression_remarks, tally_of
from audit.render.text.candidates import format_candidates
from audit.render.text.findings import findings_lines
from audit.render.text.layout import table
from audit.render.text.provenance import provenance_lines
from audit.render.text.replay import replay_lines
from audit.spelling import as_argument, clipped, counted

_CONDITIONS_SHOWN = 20
_EXPERIMENTS_SHOWN = 30
_SKIPPED_SHOWN = 5
_MAX_CELL_LENGTH = 60


def lines(result: CheckResult) -> Iterator[str]:
    if len(result.experiments) == 1:
        yield from _conditions(result.experiments[0])
        yield from provenance_lines(result.experiments[0].provenance)
        yield from replay_lines(result.experiments[0].replays)
    if "claims" in result.show:
        yield from _claims(result)
    if len(result.experiments) > 1:
        yield from _tree(result.experiments)
    if remarks := suppression_remarks(result.suppressed):
        yield from ("Suppressed", *(f"  {shown(remark.path)}: {remark.text}" for remark in remarks), "")
    yield from findings_lines(result.findings, fingerprints=True)
    yield from _coverage(result)
    yield from _skipped(result.skipped, in_full="skipped" in result.show)
    yield from _next_commands(result)
    yield outcome_of(result)


def _conditions(experiment: ExperimentAudit) -> Iterator[str]:
    main = [outcome for outcome in experiment.results if outcome.main]
    if not main:
        return
    named = Counter(outcome.condition for outcome in main)
    rows = [
        (
            _clip_start(o.condition if named[o.condition] == 1 else f"{shown(o.path, experiment.root)}::{o.condition}"),
            _clip_start(o.metric),
            str(o.n),
            f"{o.mean:.3f}",
            "{:.3f} to {:.3f}".format(*o.interval),
            ", ".join(o.key) or "(none)",
        )
        for o in main[:_CONDITIONS_SHOWN]
    ]
    yield f"Conditions in {shown(experiment.root)}"
    yield from table(("condition", "metric", "n", "mean", "95% interval", "item key"), rows, right=(2, 3))
    if len(main) > _CONDITIONS_SHOWN:
        yield f"  and {len(main) - _CONDITIONS_SHOWN} more; --format json lists every condition and metric"
    yield ""


def _clip_start(name: str) -> str:
    """Paths and nested names differ at their ends."""
    return name if len(name) <= _MAX_CELL_LENGTH else "…" + name[1 - _MAX_CELL_LENGTH :]


def _claims(result: CheckResult) -> Iterator[str]:
    for path, claims in groupby(result.claims, key=lambda claim: claim.location.path):
        yield f"Numbers in {shown(path)}"
        for claim in claims:
            depth = f" ({claim.depth})" if claim.verdict == "verified" else ""
            why = claim.reason if claim.verdict == "unchecked" else claim.source or claim.reason
            place = f"{claim.location.line}:{claim.location.column}"
            yield f"  {place:<8}{claim.text:>10}  {claim.verdict + depth:<21} {why}"
            if "candidates" in result.show:
                yield from (f"{'':12}{line}" for line in format_candidates(claim))
            if claim.binding:
                yield f"{'':22}bind with: {claim.binding}"
        yield ""
    if any(claim.binding for claim in result.claims):
        yield from (
            "To bind a number, run `audit bind --review`, or add its line to `claims = [...]` in audit.toml.",
            "",
        )


def _tree(experiments: Sequence[ExperimentAudit]) -> Iterator[str]:
    rows = []
    # In a long list, the experiments with findings and with the most numbers are kept.
    ranked = sorted(experiments, key=lambda experiment: (not experiment.findings, -len(experiment.claims)))
    kept_roots = {experiment.root for experiment in ranked[:_EXPERIMENTS_SHOWN]}
    for experiment in (experiment for experiment in experiments if experiment.root in kept_roots):
        verified = sum(claim.verdict == "verified" for claim in experiment.claims)
        counts = f"{verified}/{len(experiment.claims)}", experiment.summaries_recomputed, experiment.responses_rescored
        outcome = tally_of(experiment.findings) if experiment.decided or experiment.findings else "nothing checked"
        rows.append((_clip_start(shown(experiment.root)), *map(str, counts), outcome))
    yield from table(("experiment", "numbers verified", "summaries", "responses", "result"), rows, right=(1, 2, 3))
    if len(experiments) > len(rows):
        yield f"  and {len(experiments) - len(rows):,} more; --format json lists every experiment"
    yield ""


def _coverage(result: CheckResult) -> Iterator[str]:
    experiments = result.experiments
    verdicts = Counter[str](claim.verdict for claim in result.claims)
    depths = Counter(claim.depth for claim in result.claims if claim.verdict == "verified")
    reach = {"responses": "down to the responses", "rows": "against rows", "summary": "against a summary only"}
    how_deep = ", ".join(f"{count:,} {reach[depth or '']}" for depth, count in sorted(depths.items(), key=str))
    scorers = ", ".join(sorted({scorer for experiment in experiments for scorer in experiment.scorers}))
    yield f"Checked, in {counted(sum(experiment.files_read for experiment in experiments), 'file')}"
    yield f"  {numbers_line(verdicts)}"
    if how_deep:
        yield f"    verified {how_deep}"
    if compared := [found for experiment in experiments for found in experiment.comparisons]:
        tested = sum(found.test is not None for found in compared)
        yield f"  {counted(len(compared), 'comparison')}, of which {tested:,} could be tested against noise"
    summaries = sum(experiment.summaries_recomputed for experiment in experiments)
    yield f"  {counted(summaries, 'stored summary value')} recomputed from rows"
    responses = sum(experiment.responses_rescored for experiment in experiments)
    yield f"  {counted(responses, 'stored response')} scored again" + (f" (scorer: {scorers})" if scorers else "")
    if weights := [found.verdict for experiment in experiments for found in experiment.provenance]:
        yield f"  the weights of {weights.count('verified'):,} of {counted(len(weights), 'condition')} verified"
    yield ""


def _skipped(skipped: Sequence[Skipped], *, in_full: bool) -> Iterator[str]:
    if not skipped:
        return
    yield "Unchecked"
    if in_full:
        yield from (*(f"  {shown(entry.path)}: {entry.reason}" for entry in skipped), "")
        return
    by_reason: dict[str, list[Path]] = defaultdict(list)
    for entry in skipped:
        by_reason[entry.reason].append(entry.path)
    for reason, paths in list(by_reason.items())[:_SKIPPED_SHOWN]:
        others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        yield f"  {shown(paths[0])}{others}: {clipped(reason, 300)}"
    if len(by_reason) > _SKIPPED_SHOWN:
        yield f"  and {counted(len(by_reason) - _SKIPPED_SHOWN, 'other reason')}; --show skipped lists them all"
    yield ""


def _next_commands(result: CheckResult) -> Iterator[str]:
    commands = []
    unchecked = sum(claim.verdict == "unchecked" for claim in result.claims)
    if unchecked and "claims" not in result.show:
        folders = [as_argument(shown(experiment.root)) for experiment in result.experiments]
        target = shlex.quote(folders[0]) if len(folders) == 1 else "PATH"
        commands.append(f"audit check {target} --show claims  # why {counted(unchecked, 'number')} went unchecked")
    if len(result.experiments) == 1 and (pair := result.experiments[0].comparable_pair):
        shared = pair[0].path == pair[1].path
        sides = [as_argument(shown(outcome.path)) + (f"::{outcome.condition}" if shared else "") for outcome in pair]
        commands.append(shlex.join(["audit", "compare", *sides, "--metric", pair[0].metric]))
    if result.findings:
        commands.append(f"audit explain {result.findings[0].check}")
    if commands:
        yield from ("Next", *(f"  {command}" for command in commands), "")
