"""The projects that the linker is fitted and evaluated on, and the split that sets some aside."""

import hashlib
import random
from dataclasses import replace
from pathlib import Path

from audit.evidence.statement import Printed
from audit.reports.formatting import format_like


def is_set_aside(project: Path) -> bool:
    """A quarter of the projects, chosen by name alone, take no part in fitting or in choosing thresholds."""
    return hashlib.sha256(project.name.encode()).digest()[0] % 4 == 0


def list_projects(corpus_directories: list[Path]) -> list[Path]:
    return [path for directory in corpus_directories for path in sorted(directory.iterdir()) if path.is_dir()]


def mutate_literal(literal: Printed, rng: random.Random) -> Printed:
    """Return a wrong number of the same format and magnitude: one wrong digit, or a drift of up to a quarter."""
    unit = 10.0**-literal.decimals
    size = literal.total or max(abs(literal.number), 20 * unit, 20 if literal.unit == "percent" else 0)
    if rng.random() < 0.5 and not literal.total:
        step = rng.randint(2, 5) * unit * (10 if size > 100 * unit else 1)
    else:
        step = max(2, round(rng.uniform(0.02, 0.25) * size / unit)) * unit
    limit = literal.total or (100 if literal.unit == "percent" else 1 if abs(literal.number) <= 1 else float("inf"))
    steps = [change for change in (step, -step) if 0 <= abs(literal.number) + change <= limit] or [step]
    number = (abs(literal.number) + rng.choice(steps)) * (-1 if literal.number < 0 else 1)
    return replace(literal, number=round(number, max(0, literal.decimals)), text=format_like(literal, number))
