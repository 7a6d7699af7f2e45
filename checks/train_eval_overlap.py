from collections.abc import Iterator

from audit import Dossier, Evaluation, Exposure, Finding, Related, define_check, spelling

_MANY_INPUTS = 0.01
_MANY_ANSWERS = 0.2
_MIN_PAIR_SHARE = 0.1
_MIN_RATIO_TO_CHANCE = 3


@define_check("train-eval-overlap", "warning")
def train_eval_overlap(dossier: Dossier) -> Iterator[Finding]:
    """Evaluation inputs or answers occur in the training data.

    For each arm it counts the evaluation items whose input, whose answer, or both together are in that arm's training
    file, word for word. An arm's file is the one that the manifest declares, that its result records, or that is named
    after it. Any shared pair of input and answer is reported, shared inputs from 1% of the items, and shared answers
    from a fifth. Answers do not count if they are numbers or come from a small set of labels such as A–D, or on a
    split that is named as in-distribution. Nor do they in a small answer space, where the training examples share
    answers with each other about as often, unless a tenth of the items also share part of their input.

    Before: the families are called held out, yet every evaluation answer is the target of some training record.

    After: hold out whole families, or say that the evaluation measures recall of trained answers on new inputs.
    """
    leaks = [(items, found) for items, found in dossier.contrasts.exposures if any(_leaks(items, one) for one in found)]
    if not leaks:
        return
    (evaluation, found), *others = sorted(leaks, key=lambda leak: max(map(_weight, leak[1])), reverse=True)
    worst, relative = max(found, key=_weight).overlap, dossier.experiment.relative
    by_input = worst.whole_input and worst.inputs
    counts = [f"{one.overlap.inputs if by_input else one.overlap.answers}/{worst.n} for {one.name}" for one in found]
    notes = [f"{_counts(one)}, in {relative(one.training)}" for one in found]
    if 1 < worst.distinct_answers <= worst.n / 4:
        notes.append(f"the {worst.n} items hold only {worst.distinct_answers} distinct answers")
    related = [Related(one.overlap.example, f"a shared record of {one.name}") for one in found if one.overlap.example]
    related += [Related(items.examples.rows.table.location, _counts(max(seen, key=_weight))) for items, seen in others]
    yield Finding(
        f"evaluation {'inputs' if by_input else 'answers'} occur word for word in the training data: "
        + spelling.listed(counts),
        evaluation.examples.rows.table.locate(worst.item),
        subject=relative(evaluation.examples.path),
        notes=tuple(notes),
        related=tuple(related),
    )


def _leaks(evaluation: Evaluation, exposure: Exposure) -> bool:
    overlap = exposure.overlap
    if overlap.whole_input and (overlap.pairs or overlap.inputs >= _MANY_INPUTS * overlap.n):
        return True
    if evaluation.in_distribution or overlap.answers < max(2, _MANY_ANSWERS * overlap.n):
        return False
    exceeds_chance = overlap.answers > _MIN_RATIO_TO_CHANCE * overlap.answer_collision_rate * overlap.n
    return exceeds_chance or overlap.pairs >= max(2, _MIN_PAIR_SHARE * overlap.n)


def _weight(exposure: Exposure) -> tuple[float, float, float]:
    overlap = exposure.overlap
    return overlap.whole_input * overlap.inputs / overlap.n, overlap.answers / overlap.n, overlap.pairs / overlap.n


def _counts(exposure: Exposure) -> str:
    overlap = exposure.overlap
    given = "input" if overlap.whole_input else ", ".join(overlap.input_fields)
    parts = [spelling.counted(overlap.inputs, "input")] * overlap.whole_input
    parts += [spelling.counted(overlap.answers, "answer")]
    parts += [f"{spelling.counted(overlap.pairs, 'pair')} of {given} and answer"] * bool(given)
    return f"{exposure.name}: of {overlap.n} items, {spelling.listed(parts)}"
