"""What a reader needs to see beside the verdicts: the write-ups, sample rows, and the figures behind the plots."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audit.comparisons.analysis import Paired
from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Comparison
from audit.comparisons.identity import sounds_like_base
from audit.engine.dossier import Dossier
from audit.engine.outcomes import Outcome
from audit.evidence.column import level_text
from audit.evidence.evaluate import Value, evaluate, row_values
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.run import Run
from audit.evidence.statement import Statement
from audit.evidence.stored import Rows, StoredValue
from audit.evidence.table import Where
from audit.readers.content import read_text
from audit.reports.document import Document, Span
from audit.wording import evidence, score

_MOST_GROUPS = 60
"""A field with more levels than this is nearer to an id than to a kind of item."""
_MOST_AGAINST_BASE = 20
_LONGEST_TEXT = 400


class WriteUp(NamedTuple):
    text: str
    """The file's text; of a notebook, the words of its Markdown cells."""
    is_markdown: bool


class Example(NamedTuple):
    """One of the rows behind a number."""

    item: str
    value: float
    texts: tuple[tuple[str, str], ...]
    """Its response and its gold answer, each with the name of its field."""


class Source(NamedTuple):
    location: Location
    formula: str
    value: Value
    examples: tuple[Example, ...] = ()
    """The rows with the highest and the lowest value."""


@dataclass(frozen=True)
class Support:
    """What one number in a write-up was set against."""

    sources: tuple[Source, ...]
    """Two for a difference or a ratio, the baseline last."""
    right: str | None
    notes: tuple[str, ...]
    cause: Location | None


@dataclass(frozen=True)
class Contrast:
    baseline: str
    treatment: str
    within: Where
    """The filter that both arms share."""
    metric: str
    scores: str
    difference: float
    interval: tuple[float, float] | None
    test: str
    location: Location | None
    """Where it is made; None if the report adds it."""


@dataclass(frozen=True)
class GroupScores:
    """One metric by group, for the conditions that were run on the same groups."""

    metric: str
    field: str
    groups: tuple[str, ...]
    conditions: tuple[tuple[Outcome, tuple[Value, ...]], ...]


@dataclass(frozen=True)
class Exhibits:
    write_ups: dict[Path, WriteUp]
    spans: dict[Location, Span]
    """Where each number stands in its write-up's text."""
    support: dict[Location, Support]
    contrasts: tuple[Contrast, ...]
    group_scores: tuple[GroupScores, ...]


def exhibits_of(dossier: Dossier, results: Sequence[Outcome]) -> Exhibits:
    main = {(outcome.path, outcome.condition): outcome for outcome in results if outcome.main}
    scored = {run: main[key] for run in dossier.contrasts.runs if (key := (run.path, run.condition)) in main}
    return Exhibits(
        {document.path: _write_up(document) for document in dossier.documents},
        dict(_spans(dossier)),
        dict(_support(dossier)),
        tuple(map(_contrast, _comparisons(dossier, scored))),
        tuple(_group_scores(scored)),
    )


def _write_up(document: Document) -> WriteUp:
    text = document.text if document.embedding else read_text(document.path)
    return WriteUp(text, document.path.suffix.lower() in (".md", ".markdown"))


def _spans(dossier: Dossier) -> Iterator[tuple[Location, Span]]:
    documents = {document.path: document for document in dossier.documents}
    for claim in dossier.verdicts:
        start = documents[claim.location.path].offset(claim.location)
        yield claim.location, Span(start, start + len(claim.printed.text))


def _support(dossier: Dossier) -> Iterator[tuple[Location, Support]]:
    tables = {rows.table: rows for file in dossier.experiment.files for rows in file.tables}

    @cache
    def described(source: Quantity | StoredValue) -> Source:
        if isinstance(source, StoredValue):
            return Source(source.location, source.formula, Value(source.number))
        examples = _examples(source, tables[source.table]) if source.table in tables else ()
        return Source(source.location, source.formula, evaluate(source), tuple(examples))

    def of(claim: Statement) -> Support:
        sources = tuple(described(source) for source in (claim.source, claim.baseline) if source)
        return Support(sources, claim.right, claim.notes, claim.cause)

    return ((claim.location, of(claim)) for claim in dossier.verdicts)


def _examples(quantity: Quantity, stored: Rows) -> Iterator[Example]:
    table, roles = quantity.table, stored.roles
    if roles.aggregated or quantity.reducer in ("count", "distinct"):
        return
    values, rows = row_values(table, quantity.measure), table.rows(quantity.where)
    rows = rows[np.isfinite(values[rows])]
    if not len(rows):
        return
    plain = [table.column(field) for field in (roles.response, roles.gold) if field]
    plain = [column for column in plain if column.owners is None]
    for row in dict.fromkeys(rows[[values[rows].argmax(), values[rows].argmin()]].tolist()):
        item = ", ".join(level_text(table.column(field).values[row]) for field in roles.key) or f"row {row + 1}"
        texts = tuple((column.name, level_text(column.values[row])) for column in plain)
        clipped = tuple((name, text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)) for name, text in texts)
        yield Example(item, float(values[row]), clipped)


def _comparisons(dossier: Dossier, scored: Mapping[Run, Outcome]) -> Iterator[Comparison]:
    """Those that are made, each with the one that should have been. Failing any, every condition against the base."""
    for comparison in dossier.contrasts.comparisons:
        yield comparison
        if (fault := dossier.contrasts.baselines.fault(comparison)) and fault.instead:
            yield replace(fault.instead, assertions=[])
    names = dossier.contrasts.runs
    bases = [run for run in scored if sounds_like_base(names[run])]
    if not dossier.contrasts.comparisons and len(bases) == 1 and len(scored) <= _MOST_AGAINST_BASE:
        metric = scored[bases[0]].metric
        arms = {run: Arm.of(run, run.measure(metric), names[run]) for run in scored if scored[run].metric == metric}
        base = arms.pop(bases[0])
        yield from (made for arm in arms.values() if (made := Comparison(base, arm, [])).paired)


def _contrast(comparison: Comparison) -> Contrast:
    baseline, treatment, analysis = comparison.baseline, comparison.treatment, comparison.analysis
    unpaired = "" if isinstance(analysis, Paired) else ", unpaired"
    return Contrast(
        baseline.name,
        treatment.name,
        tuple(label for label in treatment.labels if label in baseline.labels),
        treatment.metric,
        f"{score(baseline)} → {score(treatment)}",
        analysis.difference if analysis else treatment.value.number - baseline.value.number,
        analysis.best_interval if analysis else None,
        evidence(analysis) + unpaired if analysis else "no test: neither paired rows nor counts are stored",
        comparison.assertion.location if comparison.assertions else None,
    )


def _group_scores(scored: Mapping[Run, Outcome]) -> Iterator[GroupScores]:
    alike = defaultdict(list)
    for run, outcome in scored.items():
        if split := _split(run):
            field, groups = split
            measure = run.measure(outcome.metric)
            values = (evaluate(Quantity(run.table, measure, (*run.where, (field, group)))) for group in groups)
            alike[outcome.metric, field, groups].append((outcome, tuple(values)))
    return (GroupScores(*shared, tuple(conditions)) for shared, conditions in alike.items())


def _split(run: Run) -> tuple[str, tuple[str, ...]] | None:
    """The likeliest field that sorts a run's items into a few groups, and those groups."""
    for column in map(run.table.column, run.roles.groups):
        groups = [column.levels[code] for code in np.unique(column.codes[run.rows]).tolist()]
        if 1 < len(groups) <= _MOST_GROUPS:
            return column.name, tuple(sorted(groups, key=lambda group: (group.isdigit() and len(group), group)))
    return None
