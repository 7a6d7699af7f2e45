from collections import defaultdict
from collections.abc import Iterator, Sequence

from audit.evidence.paths import path_steps
from audit.render.text.layout import table
from audit.spelling import clipped
from audit.weights.identity import Provenance, Weights

_ROWS_SHOWN = 12


def provenance_lines(conditions: Sequence[Provenance]) -> Iterator[str]:
    """Conditions that share their weights share a row. Nothing is drawn if none has more than a stock model."""
    if not any(found.established or found.declared.adapters or found.declared.name for found in conditions):
        return
    sharing = defaultdict(list)
    for found in conditions:
        sharing[_cells(found)].append(found.condition)
    rows = [
        (clipped(names[0], 40) + (f" and {len(names) - 1} more" if len(names) > 1 else ""), *cells)
        for cells, names in sharing.items()
    ]
    yield "Weights"
    yield from table(
        ("condition", "base", "revision", "adapter", "checkpoint", "modules", "result"), rows[:_ROWS_SHOWN]
    )
    if len(rows) > _ROWS_SHOWN:
        yield f"  and {len(rows) - _ROWS_SHOWN} more; --format json lists them all"
    yield ""


def _cells(found: Provenance) -> tuple[str, ...]:
    declared, established = found.declared, found.established
    base = declared.base or (established.base if established else None)
    known_base = established.base if established else None
    revision = next((known.revision for known in (base, known_base) if known and known.revision), "-")
    modules = f"{len(established.modules)} {'merged' if established.merged else 'active'}" if established else "-"
    return (
        _name(base),
        revision[:8],
        " + ".join(map(_name, declared.adapters)) or "-",
        _name(declared),
        modules,
        f"{found.verdict} ({established.known if established else 'declared only'})",
    )


def _name(weights: Weights | None) -> str:
    return clipped("/".join(path_steps(weights.name)[-2:]), 44) if weights and weights.name else "-"
