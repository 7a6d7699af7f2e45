"""Binds every project of a corpus, then makes one bound number in each line wrong and counts the errors.

python benchmarks/bound_numbers.py CORPUS_DIRECTORY... [--jobs 2]

Each project is audited on a copy. Binding must add no error and lose no verified number. A number that
also labels its row is not contradicted when it changes, but breaks the bindings that quote it, which is an error too.
"""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import joblib
from corpora import list_projects, mutate_literal

import audit
from audit.engine.dossier import Dossier
from audit.evidence.location import Location
from audit.linking.bindings.reading import Binding
from audit.readers.experiment import open_experiments

_LINE_FORMATS = (".md", ".tex", ".rst")


def count_verdicts(root: Path) -> tuple[int, int]:
    result = audit.check(root, cache=False)
    error_count = sum(finding.severity == "error" for finding in result.findings)
    return error_count, sum(claim.verdict == "verified" for claim in result.claims)


def mutate_bound_numbers(root: Path, rng: random.Random) -> set[Location]:
    """Rewrite the bound numbers in place. Only mutations of the same width are used, so that locations stay valid."""
    mutated = set()
    for experiment in list(open_experiments([root])):
        bindings = [b for b in Dossier(experiment).claim_verifier.bindings if isinstance(b, Binding) and b.source]
        for path in (path for path in experiment.report_paths if path.suffix in _LINE_FORMATS):
            lines = path.read_bytes().decode(errors="surrogateescape").split("\n")
            literals = [b.mention.first for b in bindings if b.mention.first.location.path == path]
            for literal in {one.location.line: one for one in rng.sample(literals, len(literals))}.values():
                location, text = literal.location, mutate_literal(literal, rng).text
                line, start = lines[location.line - 1], location.column - 1
                if len(text) == len(literal.text) and text != literal.text and line.startswith(literal.text, start):
                    lines[location.line - 1] = line[:start] + text + line[start + len(text) :]
                    mutated.add(location)
            path.write_bytes("\n".join(lines).encode(errors="surrogateescape"))
    return mutated


def measure_project(project: Path) -> Counter[str]:
    with tempfile.TemporaryDirectory() as directory:
        root = shutil.copytree(project, Path(directory, project.name).resolve())
        error_count, verified_count = count_verdicts(root)
        experiments = audit.bind(root).experiments
        bound_error_count, bound_verified_count = count_verdicts(root)
        mutated = mutate_bound_numbers(root, random.Random(project.name))
        result = audit.check(root, cache=False)
        claims = {claim.location: claim for claim in result.claims}
        broken_count = sum(len(finding.faults) for finding in result.findings if finding.check == "broken-binding")
        missed = [one for one in mutated if one not in claims or claims[one].verdict != "contradicted"]
        counts = Counter(
            bound=sum(experiment.bound_count for experiment in experiments),
            entries=sum(experiment.entry_count for experiment in experiments),
            unbindable=sum(len(experiment.unbindable) for experiment in experiments),
            errors_added=max(0, bound_error_count - error_count),
            verified_lost=max(0, verified_count - bound_verified_count),
            mutated=len(mutated),
            not_contradicted=len(missed),
            missed=max(0, len(missed) - broken_count),
        )
        if counts["errors_added"] or counts["verified_lost"] or counts["missed"]:
            examples = [
                (str(one), claims[one].text, claims[one].reason) if one in claims else str(one) for one in missed
            ]
            print(project.name, dict(counts), examples[:3], file=sys.stderr)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus_directories", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    jobs = map(joblib.delayed(measure_project), list_projects(options.corpus_directories))
    totals: Counter[str] = Counter()
    for project_counts in joblib.Parallel(options.jobs)(jobs):
        totals.update(project_counts)
    print(dict(totals))
