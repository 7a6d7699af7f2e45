"""Everything that differs between two arms, and whether it is the factor under test, harmless or a mismatch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from audit.comparisons.arm import Arm
from audit.comparisons.identity import Identity, sounds_like_base
from audit.comparisons.pairing import Pairing
from audit.comparisons.protocol import Stored, is_off, is_token_count, protocol_of, why_harmless
from audit.evidence import names
from audit.evidence.paths import may_be_same, named_steps
from audit.spelling import brief, counted

Standing = Literal["under test", "harmless", "mismatch"]

_WORDS_OF_ASPECT = {
    "data file": names.vocabulary("split splits dataset datasets holdout heldout iid ood"),
    "prompts": names.vocabulary("prompt prompts prompting template shot shots fewshot"),
    "thinking": names.vocabulary("think thinking nothink reasoning cot"),
    "thinking budget": names.vocabulary("budget budgets"),
    "token budget": names.vocabulary("budget budgets cap"),
    "number of samples": names.vocabulary("samples"),
    "decoding": names.vocabulary("temperature decoding sampling sampled beam"),
    "backend": names.vocabulary("backend backends engine"),
    "quantisation": names.vocabulary("quant quantised quantized quantisation quantization bit nf int precision"),
}
_ENTAILED = {
    "thinking": ("thinking budget", "token budget", "decoding", "prompts"),
    "data file": ("prompts", "answers"),
}
_SAMENESS = names.vocabulary("same equal identical matched")
_DELIBERATE = ("prompts", "thinking", "number of samples", "decoding")
"""Where one of these is all that differs between two runs of the same weights, it is what they were run to test."""
_PROMPT_FIELDS = ("prompt_sha256", "prompt_hash", "prompt", "question", "input")


@dataclass(frozen=True)
class Difference:
    aspect: str
    baseline: Stored
    treatment: Stored
    standing: Standing = "mismatch"
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.baseline.name} {brief(self.baseline.text)} against {brief(self.treatment.text)}"


def differences(
    baseline: Arm, treatment: Arm, pairing: Pairing | None, *, factors: Sequence[str] = (), sentence: str = ""
) -> list[Difference]:
    """`factors` are the settings that are declared to be under test, and `sentence` is what was said of the arms."""
    arms = baseline, treatment
    weights = list(_weights(*arms))
    found = [*_settings(arms, pairing), *(_in_rows(pairing) if pairing else ())]
    other_weights = bool(weights) or sounds_like_base(baseline.name) != sounds_like_base(treatment.name)
    open_aspects = {difference.aspect for difference in found if difference.standing == "mismatch"}
    reasons: dict[str, str] = {}
    for difference in found:
        inferred = None if factors or other_weights else _inferred(difference, arms, open_aspects)
        said = _said(difference, sentence, other_weights=other_weights)
        if (
            reason := _declared(difference, arms, factors)
            or said
            or inferred
            or _explain_by_name(difference, arms, factors, weights)
        ):
            reasons[difference.aspect] = reason
    for aspect in [aspect for aspect in _ENTAILED if aspect in reasons]:
        reasons = dict.fromkeys(_ENTAILED[aspect], f"it goes with the {aspect}") | reasons
    return weights + [
        replace(difference, standing="under test", reason=reasons[difference.aspect])
        if difference.aspect in reasons and difference.standing == "mismatch"
        else difference
        for difference in found
    ]


def _weights(baseline: Arm, treatment: Arm) -> Iterator[Difference]:
    ours, theirs = Identity.of(baseline.settings), Identity.of(treatment.settings)
    for part in ours.differing(theirs):
        sides = [
            Stored(part, identity.text(part) or "none", identity.parts[part].location if identity.text(part) else at)
            for identity, at in ((ours, baseline.location), (theirs, treatment.location))
        ]
        yield Difference("weights", sides[0], sides[1], "under test")


def _settings(arms: tuple[Arm, Arm], pairing: Pairing | None) -> Iterator[Difference]:
    ours, theirs = map(protocol_of, arms)
    for aspect, setting in filter(theirs.__contains__, ours):
        stored = ours[aspect, setting], theirs[aspect, setting]
        if _alike(aspect, stored[0].text, stored[1].text):
            continue
        if setting == "budget" and not any(is_token_count(side.text) for side in stored):
            continue
        reason = why_harmless(aspect, setting, arms, stored)
        if aspect == "data file" and pairing and _same_items(pairing):
            reason = "the items and their answers are the same"
        yield Difference(aspect, *stored, "harmless" if reason else "mismatch", reason or "")


def _alike(aspect: str, ours: str, theirs: str) -> bool:
    if aspect == "data file":
        return may_be_same(ours, theirs)
    switched_on = {ours.lower(), theirs.lower()} & {"on", "true"} and aspect == "thinking"
    return ours.lower() == theirs.lower() or (is_off(ours) == is_off(theirs) and bool(is_off(ours) or switched_on))


def _same_items(pairing: Pairing) -> bool:
    gold = pairing.baseline.run.roles.gold
    differing = pairing.differing(gold) if gold and len(pairing.shared) == pairing.size else None
    return differing is not None and not len(differing)


def _in_rows(pairing: Pairing) -> Iterator[Difference]:
    """What the rows themselves show: under one id, another prompt or another gold answer."""
    gold = pairing.baseline.run.roles.gold
    for aspect, fields in (("prompts", _PROMPT_FIELDS), ("answers", [gold] if gold else [])):
        field, items = next(((f, found) for f in fields if (found := pairing.differing(f)) is not None), ("", None))
        if items is not None and len(items):
            name = f"{field} of {counted(len(items), 'item')}, such as {pairing.item_name(items[0])}:"
            ours, theirs = (
                Stored(name, repr(side.run.table.column(field).values[row]), side.run.table.locate(row, field))
                for side in (pairing.baseline, pairing.treatment)
                for row in [side.first_rows[items[0]]]
            )
            yield Difference(aspect, ours, theirs)


def _declared(difference: Difference, arms: tuple[Arm, Arm], factors: Sequence[str]) -> str | None:
    spellings = {names.plain(difference.aspect), names.plain(difference.baseline.name)}
    declared = {spelling for name in map(names.plain, factors) for spelling in (name, *names.SETTINGS.get(name, ()))}
    if spellings & declared:
        return "it is the declared factor"
    selecting = set(arms[0].labels) ^ set(arms[1].labels)
    if spellings & {names.leaf(field) for field, _ in selecting}:
        return "it tells the two conditions apart"
    return None


def _said(difference: Difference, sentence: str, *, other_weights: bool) -> str | None:
    """Beside other weights, a sentence must give both values: "at the same budget" names a setting too."""
    said = set(names.split_words(sentence))
    if said & _SAMENESS or not _WORDS_OF_ASPECT.get(difference.aspect, frozenset()) & said:
        return None
    sides = difference.baseline.text, difference.treatment.text
    if difference.aspect == "thinking":
        disclosed = bool(said & {"no", "non", "without", "off", "nothink"})
    else:
        disclosed = all(said.issuperset(names.split_words(text)) for text in sides)
    return "the sentence names it" if disclosed or not other_weights else None


def _explain_by_name(
    difference: Difference, arms: tuple[Arm, Arm], factors: Sequence[str], weights: list[Difference]
) -> str | None:
    """Return a reason if the setting is all that the treatment's name adds, as with `baseline` and `fewshot_5`."""
    # A quantized model is stored under a name of its own, so its weights are recorded as different.
    if factors or (weights and difference.aspect != "quantisation"):
        return None
    baseline_tokens, treatment_tokens = (set(names.split_words(arm.name)) for arm in arms)
    added_tokens = treatment_tokens - baseline_tokens
    setting_tokens = _WORDS_OF_ASPECT.get(difference.aspect, frozenset()).union(
        names.split_words(difference.treatment.name), names.split_words(difference.treatment.text)
    )
    return "the conditions are named after it" if set() < added_tokens <= setting_tokens else None


def _inferred(difference: Difference, arms: tuple[Arm, Arm], open_aspects: set[str]) -> str | None:
    """Why a setting is taken for the factor under test, between arms whose weights are not known to differ."""
    ours, theirs = (set(names.split_words(arm.name)) for arm in arms)
    if _WORDS_OF_ASPECT.get(difference.aspect, frozenset()) & (ours ^ theirs):
        return "the conditions are named after it"
    for stored, own in ((difference.baseline, ours - theirs), (difference.treatment, theirs - ours)):
        value = named_steps(stored.text)[-1:] if difference.aspect == "data file" else []
        spelled = {stored.text.replace(".", ""), *names.split_words(value[0] if value else stored.text)}
        if spelled & own or stored.name == "thinking in the name":
            return "the conditions are named after it"
    if arms[0].path == arms[1].path and difference.aspect == "prompts":
        return "each condition has its own prompt"
    same_weights = Identity.of(arms[0].settings).same_as(Identity.of(arms[1].settings))
    renamed = arms[0].path.name != arms[1].path.name
    if same_weights and renamed and open_aspects == {difference.aspect} and difference.aspect in _DELIBERATE:
        return "nothing else differs"
    return None
