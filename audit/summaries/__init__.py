"""Recomputes stored summaries from their rows.

Values that are named alike and stored alike form a series, such as one metric for each family in each file. What a
series means is settled by its members together, so that no value is judged by a meaning that only it suggested.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from audit.evidence.evaluate import Value, evaluate
from audit.evidence.experiment import Experiment
from audit.evidence.levels import LinkBasis, LinkEvidence, decide_severity
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Printed, Statement
from audit.evidence.stored import StoredValue
from audit.summaries.links import SummaryLinkAssessor, find_filtered_quantity
from audit.summaries.meaning import Meanings, name_of
from audit.summaries.reading import Reading, Series, SeriesReader, decimals_of, precision, tolerance
from audit.summaries.scope import Scopes


def recompute_summaries(experiment: Experiment) -> dict[StoredValue, Statement]:
    """A verdict for each stored value that could be tied to rows."""
    statements = {}
    readings = list(_readings(experiment))
    # A value may fit tables of several kinds. Agreement with any of them clears it.
    for reading in sorted(readings, key=lambda reading: (reading.meaning.naming, -reading.informative)):
        for trial in reading.trials if reading.holds else ():
            if trial.agrees and trial.stored not in statements:
                statements[trial.stored] = _statement(trial.stored, reading.quantity(trial), trial.value, reading.scale)
    assessor = SummaryLinkAssessor(experiment, readings)
    for reading in readings:
        for trial in reading.trials if reading.disagreeing else ():
            if trial.agrees or trial.stored in statements or not assessor.is_plausible(trial, reading):
                continue
            if filtered := find_filtered_quantity(trial, reading):
                statements[trial.stored] = _statement(trial.stored, filtered, evaluate(filtered), reading.scale)
            # A value with a weak link gets no statement, so that claims can still be verified against it.
            elif decide_severity(link := assessor.assess_link(trial, reading)):
                quantity = reading.quantity(trial)
                statements[trial.stored] = _statement(trial.stored, quantity, trial.value, reading.scale, link)
    statements.update(_defined(experiment))
    return statements


def _defined(experiment: Experiment) -> Iterator[tuple[StoredValue, Statement]]:
    """Values whose meaning their file's format lays down."""
    for file in experiment.files:
        defined = [(stored, stored.definition) for stored in file.values if stored.definition]
        # A harness rounds nothing, so 0.75 beside 0.04351941398892446 is exactly 0.75.
        decimals = precision([stored.number for stored, _ in defined])
        faulty: set[StoredValue] = set()
        for stored, quantity in sorted(defined, key=lambda pair: len(pair[0].parts)):
            if math.isnan((value := evaluate(quantity)).number):
                continue
            if _agrees(stored.number, value.number, decimals):
                yield stored, _statement(stored, quantity, value, 1)
                continue
            cause = next((part.location for part in stored.parts if part in faulty), None)
            faulty.add(stored)
            mismatch = _statement(stored, quantity, value, 1, LinkEvidence(basis=LinkBasis.DEFINITION))
            yield stored, replace(mismatch, cause=cause)


def _readings(experiment: Experiment) -> Iterator[Reading]:
    meanings, reader = Meanings(), SeriesReader()
    for series in _series(experiment):
        stored, tie = series[0]
        shape = tie.scopes[0].shape
        tables = dict.fromkeys([tie.scopes[0].rows for _, tie in series])
        options = meanings.of(name_of((*shape, *stored.keys[len(shape) :])), tables)
        if reading := reader.best_reading(series, options):
            yield reading


def _series(experiment: Experiment) -> Iterable[Series]:
    files = [file for file in experiment.files if file.values and not file.harness]
    if not files:
        return ()
    scopes = Scopes(experiment)
    series: dict[tuple[int, str], Series] = defaultdict(list)
    for file in files:
        for stored, ties in scopes.of(file):
            for tie in ties:
                series[tie.arrangement, tie.last_key or stored.keys[-1]].append((stored, tie))
    return series.values()


def _agrees(stored: float, recomputed: float, decimals: int) -> bool:
    return abs(stored - recomputed) <= tolerance(stored, decimals)


def _statement(
    stored: StoredValue, quantity: Quantity, value: Value, scale: int, mismatch: LinkEvidence | None = None
) -> Statement:
    printed = Printed(stored.location, repr(stored.number), stored.number, unit="percent" if scale == 100 else "plain")
    if mismatch is None:
        return Statement(printed, "verified", quantity, value=value, depth="rows")
    decimals = decimals_of(stored.number)
    right = round(value.number * scale, max(decimals, 4))
    text = str(int(right)) if isinstance(stored.number, int) and right == int(right) else repr(right)
    return Statement(printed, source=quantity, value=value, depth="rows").as_mismatch(text, mismatch)
