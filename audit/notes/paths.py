"""Paths for readers who have the experiment's folder, but not the working directory that it was audited from."""

import re
from pathlib import Path

from audit.evidence.location import shown


def from_root(text: str, root: Path) -> str:
    """A message with its paths made to start at the experiment. A recorded path that holds the same name is kept."""
    return re.sub(rf"(?<![\w/\\.-]){re.escape(shown(root))}/", "", text)
