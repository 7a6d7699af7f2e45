from dataclasses import asdict
from typing import Any

from audit.evidence.location import shown
from audit.weights.identity import Provenance


def provenance_entry(provenance: Provenance) -> dict[str, Any]:
    return {**asdict(provenance), "path": shown(provenance.path)}
