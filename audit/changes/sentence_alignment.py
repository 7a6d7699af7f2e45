"""Aligns the sentences of a write-up across a change, and the numbers within them."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from audit.changes.matches import (
    Match,
    MatchBasis,
    MatchSet,
    get_role_class,
    pair_by_key,
    pair_slots,
    states_same_value,
)
from audit.changes.mentions import Mention, Segment, Tokens
from audit.changes.similarity import compute_dice_coefficient, find_candidate_pairs
from audit.vocabulary.tokenization import tokenize_label

SentencePair = tuple[Segment, Segment, float]
"""A sentence before the change, one after it, and their similarity from 0 to 1."""

_MIN_SIMILARITY = 0.2
_MIN_SIMILARITY_FOR_SHORT_VALUES = 0.5
"""A value with one or two digits recurs by coincidence, so its sentences must be more alike."""
_MIN_SIMILARITY_ACROSS_SECTIONS = 0.7
_MAX_MENTIONS = 40
"""Numbers in reworded sentences are compared pairwise, so only this many of each sentence are."""


def align_identical_sentences(before: Sequence[Segment], after: Sequence[Segment], matches: MatchSet) -> None:
    """Add the matches between sentences that differ at most in their values."""

    def get_section(sentence: Segment) -> Hashable:
        scope = sentence.mentions[0].scope
        return scope.report, scope.headings

    keys: list[tuple[Callable[[Segment], Hashable], bool]] = [
        (lambda sentence: (sentence.mentions[0].scope, sentence.preceding_text, sentence.text), False),
        (lambda sentence: (get_section(sentence), sentence.text), False),
        (lambda sentence: sentence.text, False),
        (lambda sentence: (sentence.mentions[0].scope, sentence.preceding_text, sentence.template), True),
    ]
    for key, equal_counts in keys:
        old_sentences, new_sentences = (list(filter(matches.list_unmatched, side)) for side in (before, after))
        for old, new in pair_by_key(old_sentences, new_sentences, key, equal_counts=equal_counts):
            for mentions in pair_slots(old, new):
                matches.add_match(Match(*mentions, MatchBasis.LABEL, (old, new), new, new))


def find_similar_sentences(
    before: Sequence[Segment], after: Sequence[Segment], matches: MatchSet
) -> list[SentencePair]:
    """Return the similar pairs among the sentences that have unmatched numbers, the most similar first."""
    before, after = (list(filter(matches.list_unmatched, side)) for side in (before, after))
    old_tokens, new_tokens = ([_build_tokens(sentence) for sentence in side] for side in (before, after))
    old_features, new_features = (
        [
            [*own, *((sentence.mentions[0].scope.headings, token) for token in own)]
            for sentence, own in zip(*side, strict=True)
        ]
        for side in ((before, old_tokens), (after, new_tokens))
    )
    pairs = [
        (before[old_index], after[new_index], compute_dice_coefficient(old_tokens[old_index], new_tokens[new_index]))
        for old_index, new_index, _ in find_candidate_pairs(old_features, new_features)
    ]
    return sorted((pair for pair in pairs if pair[2] >= _MIN_SIMILARITY), key=lambda pair: -pair[2])


def align_retained_values(pairs: Sequence[SentencePair], matches: MatchSet) -> None:
    """Add the matches between numbers of similar sentences that state the same value."""
    for old, new, similarity in pairs:
        if old.template == new.template and _is_same_section(old, new):
            candidates = list(pair_slots(old, new))
        else:
            candidates = list(_rank_candidates(old, new, matches))
        for before, after in sorted(candidates, key=lambda pair: pair[0].first.text != pair[1].first.text):
            is_clear = before.is_informative or similarity >= _MIN_SIMILARITY_FOR_SHORT_VALUES
            if is_clear and states_same_value(before, after):
                matches.add_match(Match(before, after, MatchBasis.VALUE, (old, new), new, new))


def align_edited_values(pairs: Sequence[SentencePair], matches: MatchSet) -> None:
    """Add the matches between the remaining numbers of similar sentences."""
    for old, new, similarity in pairs:
        if not _is_same_section(old, new) and similarity < _MIN_SIMILARITY_ACROSS_SECTIONS:
            continue
        is_same_template = old.template == new.template
        for before, after in pair_slots(old, new) if is_same_template else _rank_candidates(old, new, matches):
            if not before.is_label and (is_same_template or before.first.role == after.first.role):
                matches.add_match(Match(before, after, MatchBasis.WORDING, (old, new), new, new))


def _build_tokens(sentence: Segment) -> Tokens:
    values = (mention.first.text for mention in sentence.mentions if not mention.is_label)
    return frozenset((*tokenize_label(sentence.template), *values))


def _is_same_section(old: Segment, new: Segment) -> bool:
    return old.mentions[0].scope.section == new.mentions[0].scope.section


def _rank_candidates(old: Segment, new: Segment, matches: MatchSet) -> Iterator[tuple[Mention, Mention]]:
    """Yield the pairs of unmatched numbers that have the same role, those with the most similar labels first."""
    old_texts = {mention.first.text for mention in old.mentions}
    candidates = [
        (before.is_label != after.is_label, -compute_dice_coefficient(before.tokens, after.tokens), abs(i - j), i, j)
        for i, before in enumerate(matches.list_unmatched(old)[:_MAX_MENTIONS])
        for j, after in enumerate(matches.list_unmatched(new)[:_MAX_MENTIONS])
        if get_role_class(before) == get_role_class(after)
        if before.is_label == after.is_label or (after.first.text not in old_texts and _takes_slot_of(after, before))
    ]
    old_mentions, new_mentions = matches.list_unmatched(old), matches.list_unmatched(new)
    return iter([(old_mentions[i], new_mentions[j]) for *_, i, j in sorted(candidates)])


def _takes_slot_of(integer: Mention, value: Mention) -> bool:
    """Return whether `integer` stands where `value` stood, as in `an accuracy of 94.` or `solves 113 of them`."""
    (old_previous, old_next), (new_previous, new_next) = value.adjacent_words, integer.adjacent_words
    return integer.is_label and old_previous == new_previous and (old_next == new_next or not new_next.isalpha())
