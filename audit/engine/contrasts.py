"""What the checks of comparisons may ask. Each answer is worked out once, when first asked for."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from audit.comparisons.arm import distinct_names, without_trials
from audit.comparisons.baselines import Baselines
from audit.comparisons.comparison import Comparison
from audit.comparisons.declared import Design
from audit.comparisons.extraction import failed_extractions
from audit.comparisons.fragility import Carrier, carrier_of, corrected, trained_once
from audit.comparisons.identical import Agreement, Writing, agreements
from audit.comparisons.item_sets import is_item_difference_expected
from audit.comparisons.leniency import Regraded, regraded
from audit.comparisons.lineage import Lineage
from audit.comparisons.reading import Reading
from audit.comparisons.shelf import Shelf
from audit.comparisons.stated import withdraw_systematic_mismatches
from audit.comparisons.training import Evaluation, Exposure, exposures, is_training_data
from audit.comparisons.truncation import Cut, cuts_by_cohort
from audit.errors import UnreadableError
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Finding, Skipped
from audit.evidence.names import plain
from audit.evidence.run import Run
from audit.evidence.statement import Statement
from audit.evidence.stored import ResultFile, Setting
from audit.readers.reader import format_suffix
from audit.weights.identity import Provenance

_LARGEST_RECEIPT = 1 << 17


class Contrasts:
    """The comparisons of a whole experiment."""

    def __init__(
        self,
        experiment: Experiment,
        read_reports: Callable[[Shelf, Design], Reading],
        provenance: Callable[[], Sequence[Provenance]] = tuple,
    ) -> None:
        self.experiment = experiment
        self.design = Design(experiment)
        self._read_reports, self._provenance = read_reports, provenance

    @cached_property
    def _shelf(self) -> Shelf:
        return Shelf(self.experiment.files, self.experiment.source_files)

    @cached_property
    def _reading(self) -> Reading:
        return self._read_reports(self._shelf, self.design)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Those that the manifest declares, then those that the write-ups make."""
        return [*self.design.comparisons, *self._reading.comparisons]

    @cached_property
    def statistics(self) -> list[Statement]:
        """The stated intervals and p-values that could be worked out again."""
        return withdraw_systematic_mismatches(self._reading.statistics)

    @property
    def skipped(self) -> list[Skipped]:
        """The claimed differences that nothing stored can test."""
        untested = [found for found in self.comparisons if found.claims and found.analysis is None]
        reason = "the difference claimed on line {} could not be tested against noise: no rows or counts are stored"
        places = dict.fromkeys(found.claims[0].location for found in untested)
        return list(dict.fromkeys(Skipped(place.path, reason.format(place.line)) for place in places))

    @cached_property
    def runs(self) -> dict[Run, str]:
        """The runs that are evidence, as opposed to smoke tests and training data, each with a name of its own."""
        relative = self.experiment.relative
        runs = [run for run in self.experiment.runs if not is_training_data(relative(run.path))]
        runs = without_trials(runs, lambda run: f"{relative(run.path)} {run.condition}")
        return dict(zip(runs, distinct_names(runs), strict=True))

    def recorded(self, name: str) -> dict[str, Setting]:
        """A setting, however it is spelled, by the name of each run that records it."""
        return {label: found for run, label in self.runs.items() if (found := run.setting(plain(name)))}

    @cached_property
    def adjusted(self) -> dict[Comparison, tuple[float, int]]:
        """Each comparison's p-value after Holm's correction, and the size of its family."""
        return corrected(self.comparisons)

    def is_item_difference_expected(self, comparison: Comparison) -> bool:
        """Return whether the arms of a write-up's comparison cover different items by design."""
        return comparison.is_inferred and is_item_difference_expected(
            comparison, self.experiment.files, list(self.runs)
        )

    def carrier(self, comparison: Comparison) -> Carrier | None:
        """The one group or seed that a significant difference rests on."""
        return carrier_of(comparison)

    def trained_once(self, comparison: Comparison) -> bool:
        return trained_once(comparison, self.design, list(self.runs))

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines(self.design, lambda: self.lineage, lambda: self._shelf)

    @cached_property
    def lineage(self) -> Lineage:
        receipts = (path for path in self.experiment.paths if path.suffix == ".json" and _is_small(path))
        documents = [(file.path, file.settings) for file in self._readable(receipts)]
        documents += [(run.path, run.settings) for run in self.runs]
        return Lineage(documents, self._provenance())

    def _readable(self, paths: Iterator[Path]) -> Iterator[ResultFile]:
        for path in paths:
            try:
                if not self.experiment.manifest.excludes(self.experiment.relative(path)):
                    yield self.experiment.read(path)
            except UnreadableError:  # `audit check` reports it as unreadable evidence
                continue

    @cached_property
    def agreements(self) -> list[Agreement]:
        """The pairs of runs with different weights that wrote much the same."""
        writings = [
            Writing(run, name, condition.weights if (condition := self.design.condition_of(run)) else None)
            for run, name in self.runs.items()
            if (run.roles.response or "loglikelihoods" in run.table.columns) and not run.arm
        ]
        return list(agreements(writings))

    @cached_property
    def regraded(self) -> list[Regraded]:
        """For each run, the failures that a more lenient match with the gold answer accepts."""
        return regraded(self.runs)

    @cached_property
    def failed_extractions(self) -> list[Finding]:
        """Where a harness found no answer in many responses, or in more of one arm's than of another's."""
        return list(failed_extractions(self.runs))

    @cached_property
    def cuts(self) -> list[list[Cut]]:
        """How often each run hit the token cap, with the runs on the same items together."""
        return cuts_by_cohort(self.runs)

    @cached_property
    def exposures(self) -> list[tuple[Evaluation, list[Exposure]]]:
        """For each set of evaluation items, how much of it each arm's training data holds."""
        return list(exposures(self.experiment, self.design, self.runs))


class OneContrast(Contrasts):
    """The one comparison of `audit compare`. Other results are read only if its baseline is in doubt."""

    def __init__(self, experiment: Experiment, *comparisons: Comparison) -> None:
        super().__init__(experiment, lambda *_: Reading([], []))
        self.comparisons = list(comparisons)
        self.runs = {arm.run: arm.name for one in comparisons for arm in (one.baseline, one.treatment) if arm.run}

    @cached_property
    def _shelf(self) -> Shelf:
        treatment = self.comparisons[0].treatment.path
        alike = (path for path in self.experiment.paths if format_suffix(path) == format_suffix(treatment))
        return Shelf([self.experiment.read(treatment), *self._readable(path for path in alike if path != treatment)])


def _is_small(path: Path) -> bool:
    return path.stat().st_size <= _LARGEST_RECEIPT
