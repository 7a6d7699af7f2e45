"""Chooses the scorer for a table: the one that reproduces its stored outcomes."""

from dataclasses import replace

from audit.evidence import names
from audit.evidence.experiment import Experiment
from audit.evidence.levels import LinkBasis, LinkEvidence
from audit.evidence.stored import Rows
from audit.scoring.matching import response_rank
from audit.scoring.rescoring import Rescoring
from audit.scoring.scorer import NotScorableError, Scorer, installed_scorers, scorer_named
from audit.scoring.variants import VariantExplainer
from audit.spelling import counted

_CLOSE_FIT = 0.95
"""Below this, another scorer explains the differences as well as a fault does."""
_LEAST_FIT = 0.8
_FEW_ROWS = 5
_OTHER_AUTHORITY = names.vocabulary("judge judged grader human alias aliases accepted acceptable alternatives answers")
_MIN_SUCCESS_RECALL = 0.25
_EXECUTION_TOKENS = names.vocabulary("exec execution ex test tests judge judged program code sql")


def rescore_rows(rows: Rows, experiment: Experiment, scorer: Scorer | None = None) -> list[Rescoring]:
    """Score a table with the given scorer, or the one that fits: one result, or one for each arm of a wide table.

    Raises NotScorableError with the reason.
    """
    declared = scorer or (scorer_named(rows.roles.scorer) if rows.roles.scorer else None)
    if not declared and rows.origin and rows.origin.unscorable:
        raise NotScorableError(rows.origin.unscorable)
    tried: list[Rescoring] = []
    chosen: list[Rescoring] = []
    for candidate in [declared] if declared else (found for found in installed_scorers() if found.suits(rows)):
        readings = [Rescoring(rows, candidate.name, scores) for scores in candidate.readings(rows, experiment)]
        if certain := [_without_misread_fields(found) for found in readings if found.scores.certain]:
            return [replace(certain[0], link=_assess_format_link(certain[0], is_declared=bool(declared)))]
        tried += [replace(found, link=_assess_link(found, candidate, is_declared=bool(declared))) for found in readings]
        chosen = _fitting(tried)
        if _explains_all(chosen, rows):
            break
    if not tried:
        lacking = "gold answers" if rows.roles.response else "responses"
        how = f"the {declared.name} scorer cannot read its rows" if declared else "no scorer applies"
        raise NotScorableError(how + ("" if rows.roles.gold and rows.roles.response else f": it stores no {lacking}"))
    if declared and not chosen:
        return [max(tried, key=lambda found: (bool(found.scores.fields), found.fit))]
    if not chosen:
        what = "reproduces its stored outcomes" if rows.roles.outcomes else "can be inferred without stored outcomes"
        raise NotScorableError(f"no known scorer {what}")
    return chosen if declared else list(map(_exclude_explained_values, chosen))


def _fitting(tried: list[Rescoring]) -> list[Rescoring]:
    chosen: list[Rescoring] = []
    for found in sorted(filter(_fits, tried), key=_preference):
        if all(_independent(found, earlier) for earlier in chosen):
            chosen.append(found)
    return chosen


def _explains_all(chosen: list[Rescoring], rows: Rows) -> bool:
    """Whether the rawest responses give every stored outcome, so that no further scorer could do better."""
    rawest = any(found.scores.response == rows.roles.response for found in chosen)
    return rawest and not any(map(_differences, chosen))


def _few_differences(found: Rescoring) -> bool:
    """Many differences from a harness's rule point at a fork, or at a task's own code under the rule's name."""
    return max(map(len, found.differing.values())) <= max(_FEW_ROWS, found.scores.responses // 10)


def _fits(found: Rescoring) -> bool:
    if _differences(found) and _has_other_authority(found):
        return False
    if found.fit < _LEAST_FIT or (found.fit < _CLOSE_FIT and _differences(found) > _FEW_ROWS):
        return False
    return not (_differences(found) and VariantExplainer(found).has_lenient_success())


def _has_other_authority(found: Rescoring) -> bool:
    """Whether a judge or a list of further right answers had a say in the outcomes."""
    fields = (*found.scores.fields, *(name for name, c in found.rows.table.columns.items() if c.kind == "nested"))
    return any(_OTHER_AUTHORITY.intersection(names.split_words(name)) for name in fields)


def _differences(found: Rescoring) -> int:
    return sum(map(len, found.differing.values()))


def _preference(found: Rescoring) -> tuple[bool, bool, int, int]:
    """A close and telling fit; then the rawest response, so that an edit cannot hide behind the extracted answer."""
    doubtful = not found.proven and bool(_differences(found))
    return found.fit < _CLOSE_FIT, doubtful, response_rank(found.scores.response) or 0, _differences(found)


def _independent(one: Rescoring, other: Rescoring) -> bool:
    same_rank = response_rank(one.scores.response) == response_rank(other.scores.response)
    apart = one.scores.response != other.scores.response and one.scores.fields.keys().isdisjoint(other.scores.fields)
    return same_rank and apart


def _assess_format_link(rescoring: Rescoring, *, is_declared: bool) -> LinkEvidence:
    """Return the link of a scorer that a harness or the language of the gold programs selects.

    Raises NotScorableError if the responses appear to be in another language than the scorer's.
    """
    has_few_differences = not rescoring.differing or _few_differences(rescoring)
    if rescoring.rows.origin:
        return LinkEvidence(basis=LinkBasis.DEFINITION) if has_few_differences else LinkEvidence(is_probable=True)
    if is_declared:
        return LinkEvidence(basis=LinkBasis.BINDING)
    if _differences(rescoring) > _FEW_ROWS and _compute_success_recall(rescoring) < _MIN_SUCCESS_RECALL:
        raise NotScorableError(f"the {rescoring.scorer} scorer reproduces too few of its stored successes to apply")
    # Many differences also arise if the interpreter or the data file changed after the run.
    return LinkEvidence(is_probable=True, labels_accounted_for=True, neighbors_agree=has_few_differences)


def _compute_success_recall(rescoring: Rescoring) -> float:
    """Return the share of the positive stored values that the scorer reproduces."""
    results = [
        stored == rescored
        for field, values in rescoring.scores.fields.items()
        for stored, rescored in zip(rescoring.rows.table.column(field).numbers.tolist(), values, strict=True)
        if rescored is not None and stored > 0
    ]
    return sum(results) / len(results) if results else 0.0


def _assess_link(rescoring: Rescoring, scorer: Scorer, *, is_declared: bool) -> LinkEvidence:
    if is_declared:
        return LinkEvidence(basis=LinkBasis.BINDING)
    difference_count = _differences(rescoring)
    has_few_differences = difference_count <= max(_FEW_ROWS, rescoring.scores.responses // 50)
    neighbors_agree = has_few_differences and rescoring.fit >= _CLOSE_FIT
    return LinkEvidence(
        is_probable=True,
        labels_accounted_for=not _is_execution_outcome(rescoring),
        neighbors_agree=neighbors_agree,
        has_alternative=neighbors_agree and difference_count > 0 and not _are_differences_clear(rescoring, scorer),
    )


def _is_execution_outcome(rescoring: Rescoring) -> bool:
    """Return whether the outcome comes from running code, which can be right without being the gold text."""
    fields = (rescoring.scores.response, *rescoring.scores.fields)
    tokens = {token for name in fields for token in names.split_words(name)}
    return bool(tokens & _EXECUTION_TOKENS) and not tokens & {"exact", "match", "em"}


def _are_differences_clear(rescoring: Rescoring, scorer: Scorer) -> bool:
    """Return whether every variant of `scorer` gives the same result on each differing value."""
    if scorer.is_clear is None:
        return True
    pairs = VariantExplainer(rescoring).answer_pairs
    indexes = [index for differing in rescoring.differing.values() for index in differing.tolist()]
    return bool(pairs) and all(scorer.is_clear(*pairs[index]) for index in indexes)


def _exclude_explained_values(rescoring: Rescoring) -> Rescoring:
    """Leave unscored the differing values that a variant of the inferred scorer explains."""
    if not _differences(rescoring):
        return rescoring
    explainer, scores, link = VariantExplainer(rescoring), rescoring.scores, rescoring.link
    fields, excluded_count = {}, 0
    for field, differing in rescoring.differing.items():
        indexes = differing.tolist()
        # Differences that are too many for isolated faults, or of which one has an explanation, share a cause.
        is_systematic = len(indexes) > max(_FEW_ROWS, scores.responses // 50)
        if is_systematic or not link.labels_accounted_for or any(explainer.is_explained(field, i) for i in indexes):
            excluded = {i for i in indexes if not (link.labels_accounted_for and explainer.is_rejected_copy(field, i))}
        else:
            excluded = set()
        fields[field] = [None if index in excluded else value for index, value in enumerate(scores.fields[field])]
        excluded_count += len(excluded)
    if not excluded_count:
        return rescoring
    caveat = (
        f"{counted(excluded_count, 'stored outcome differs', 'stored outcomes differ')} from the {rescoring.scorer} "
        "scorer in a way that another scoring rule explains; name the scorer to have them judged"
    )
    scores = replace(scores, fields=fields, caveats=(*scores.caveats, caveat))
    return replace(rescoring, scores=scores, link=replace(link, has_alternative=True))


def _without_misread_fields(rescoring: Rescoring) -> Rescoring:
    """Where other fields agree, those that differ in most rows mean something else than their names suggest."""
    scores = rescoring.scores
    shares = {field: len(found) / len(scores.fields[field]) for field, found in rescoring.differing.items()}
    misread = [field for field, share in shares.items() if share > 0.5 and min(shares.values()) == 0]
    if not misread:
        return rescoring
    fields = {field: values for field, values in scores.fields.items() if field not in misread}
    caveat = f"the meaning of {', '.join(misread)} was not understood"
    return replace(rescoring, scores=replace(scores, fields=fields, caveats=(*scores.caveats, caveat)))
