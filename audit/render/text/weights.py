from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from audit.engine.weights import WeightsResult
from audit.render.text.findings import findings_lines
from audit.render.text.layout import table
from audit.spelling import counted
from audit.weights.checkpoint import Checkpoint
from audit.weights.fit import listed
from audit.weights.merge import Merge
from audit.weights.names import layer_and_kind
from audit.weights.verdicts import Module

# Worst first: a cell of the map that stands for several experts shows the worst of them.
_MARKS = {"X": "different", "!": "not merged", "?": "undecidable", "M": "merged", ".": "unchanged"}
_MUCH_LOST = 0.9


def lines(result: WeightsResult) -> Iterator[str]:
    yield f"{'checkpoint' if result.merge else 'adapter':<10}  {_label(result.target)}"
    yield f"base        {_label(result.base)}"
    yield from (f"adapter     {_label(adapter)}" for adapter in result.adapters)
    yield ""
    yield from _map(result.merge.modules) if result.merge else _coverage(result)
    yield from findings_lines(result.findings)
    yield from _merge_summary(result, result.merge) if result.merge else _fit_summary(result)


def _label(model: Checkpoint) -> str:
    return model.name + (f" (revision {model.revision[:12]})" if model.revision else "")


def _mark(module: Module) -> str:
    verdict = "not merged" if module.contradicts and module.verdict == "unchanged" else module.verdict
    return next(mark for mark, meaning in _MARKS.items() if meaning == verdict)


def _map(modules: Sequence[Module]) -> Iterator[str]:
    stacks: dict[str | None, dict[str, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
    for module in modules:
        stack, layer, kind = layer_and_kind(module.name)
        row = stacks[None if layer is None else stack][kind]
        row[layer or 0] = min(row.get(layer or 0, "."), _mark(module), key=list(_MARKS).index)
    for name, rows in sorted(stacks.items(), key=lambda item: item[0] is None):
        layers = sorted({layer for row in rows.values() for layer in row})
        cells = [(kind, "".join(row.get(layer, " ") for layer in layers)) for kind, row in sorted(rows.items())]
        yield from table(("outside the layers", "") if name is None else (name, _ruler(layers)), cells)
        yield ""
    used = set(map(_mark, modules))
    yield "  " + "   ".join(f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used)
    yield ""


def _ruler(layers: Sequence[int]) -> str:
    return "".join(f"{layer:<5}" for layer in layers[::5])


def _merge_summary(result: WeightsResult, merge: Merge) -> Iterator[str]:
    counts = Counter(_MARKS[_mark(module)] for module in merge.modules)
    read = "rows were sampled" if merge.sampled else "nothing was sampled"
    verdicts = ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common())
    yield f"{counted(len(merge.modules), 'tensor')}: {verdicts}; {read}."
    undecided = Counter(module.explanation for module in merge.modules if module.verdict == "undecidable")
    yield from (f"Unchecked, {counted(count, 'tensor')}: {reason}." for reason, count in undecided.most_common())
    if merge.left_out:
        yield f"Not compared, as only one side stores them: {listed(merge.left_out)}."
    if survival := merge.survival:
        kept, error = survival
        yield f"In sampled rows, {kept:.1%} of the update survived rounding, with an error of {error:.1%} of its norm."
        if kept < _MUCH_LOST:
            yield "It will not behave like the unmerged adapter; merge and save in float32 to keep the whole update."
    claim = " + ".join(model.name for model in (result.base, *result.adapters))
    if merge.verified:
        yield f"Verified: {result.target.name} is {claim}."
    elif result.exit_status() == 1:
        yield "Contradicted."
    elif merge.sampled and merge.decided:
        yield f"The sampled rows agree with {claim}. That is not a verification: run without --quick for one."
    else:
        yield "Not verified: nothing contradicts the claim, but some of it could not be decided."


def _coverage(result: WeightsResult) -> Iterator[str]:
    rows = [
        (row.kind, _spans(row.adapted), _spans(layer for layer in row.layers if layer not in row.adapted))
        for row in result.coverage
    ]
    if rows:
        yield from table(("module", "adapted in layers", "missed in layers"), rows)
        yield ""


def _spans(layers: Iterable[int | None]) -> str:
    present = list(layers)
    numbers = [layer for layer in present if layer is not None]
    runs = [[layer for _, layer in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return spans or ("yes" if present else "-")


def _fit_summary(result: WeightsResult) -> Iterator[str]:
    for variant in sorted(set(result.unchecked.values())):
        parts = listed([name for name, used in result.unchecked.items() if used == variant])
        yield f"Unchecked, because {variant} is not supported: {parts}."
    if result.exit_status() == 1:
        yield "The adapter does not fit."
    elif result.decided:
        yield "The adapter's keys, shapes and config fit the base. No weights can show which base it was trained on."
