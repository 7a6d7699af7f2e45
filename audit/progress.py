"""Progress bars for long work. They go to standard error, and only if that is a terminal."""

import sys
from collections.abc import Iterable, Sized
lazy from multiprocessing import current_process

lazy from tqdm import tqdm

PATIENCE = 0.5
"""Work that ends within this many seconds shows no bar."""


def tracked[Item](items: Iterable[Item], label: str, unit: str, total: int | None = None) -> Iterable[Item]:
    """The same items. `label` is never audited text, which could steer the terminal."""
    total = len(items) if isinstance(items, Sized) else total
    if total == 1 or not (sys.stderr and sys.stderr.isatty()):
        return items
    if current_process().name != "MainProcess":  # workers would draw over each other
        return items
    return tqdm(items, desc=label, unit=f" {unit}", total=total, delay=PATIENCE, leave=False)
