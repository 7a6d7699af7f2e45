"""How the label of a number changed, and what that implies about which source it names."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from audit.changes.matches import Match, MatchBasis
from audit.changes.mentions import Tokens
from audit.changes.similarity import compute_dice_coefficient
from audit.vocabulary.label_words import (
    MINOR_TOKENS,
    NEUTRAL_TOKENS,
    OTHER_QUANTITY_TOKENS,
    PAST_TOKENS,
    SUCCESS_TOKENS,
)
from audit.vocabulary.tokenization import tokenize_label

_MIN_SENTENCE_SIMILARITY = 0.75
_MAX_MENTIONS = 40
_MAX_ADDED_TOKENS = 2
_MAX_ADDED_NAME_TOKENS = 3
_MAX_SENTENCE_LENGTH = 2000


class Naming(IntEnum):
    """How clearly a new label names an alternative source instead of the former one."""

    NONE = 0
    PARTIAL = 1
    """It names the alternative, but also the former source or something else, as `base + LoRA` does."""
    EXCLUSIVE = 2


@dataclass(frozen=True)
class LabelChange:
    match: Match
    run_tokens: Tokens
    """The tokens that name the run of the former source."""
    source_tokens: Tokens
    """The tokens that name its run and its metric."""

    @cached_property
    def added(self) -> Tokens:
        return self.match.after.tokens - self.match.before.tokens

    @cached_property
    def removed(self) -> Tokens:
        return self.match.before.tokens - self.match.after.tokens

    @cached_property
    def _old_context(self) -> Tokens:
        scope = self.match.before.scope
        return scope.heading_tokens | scope.preamble_tokens

    @cached_property
    def _new_context(self) -> Tokens:
        scope = self.match.after.scope
        return scope.heading_tokens | scope.preamble_tokens

    @cached_property
    def all_tokens(self) -> Tokens:
        """The new label with its headings and caption."""
        return self.match.after.tokens | self._new_context

    @cached_property
    def all_added(self) -> Tokens:
        """The tokens that the label, its headings or its caption gained."""
        return self.added | (self._new_context - self._old_context) | self._substitutes

    @cached_property
    def is_relabeled(self) -> bool:
        """Whether the label itself gained or lost a word that says what the number measures."""
        return bool(self._get_content(self.added | self.removed) - SUCCESS_TOKENS or self._substitutes)

    @property
    def is_unchanged(self) -> bool:
        """Whether the label, the headings and the footnote marks all mean what they did."""
        before, after = self.match.before, self.match.after
        has_same_headings = not self._get_content(before.scope.heading_tokens ^ after.scope.heading_tokens)
        lost_context_name = (self._old_context - self.all_tokens) & self.source_tokens
        has_same_context = has_same_headings and not lost_context_name and before.has_footnote == after.has_footnote
        return has_same_context and not self.is_relabeled

    @property
    def marks_past_result(self) -> bool:
        before, after = self.match.before, self.match.after
        return bool((self.added | (after.scope.heading_tokens - before.scope.heading_tokens)) & PAST_TOKENS)

    @cached_property
    def is_same_number(self) -> bool:
        """Whether the two mentions clearly are one number, so that the later one is held to the former source."""
        match self.match.basis:
            case MatchBasis.LABEL:
                return not (self.match.changes_value and self._changes_quantity)
            case MatchBasis.VALUE:
                return not (self.match.changes_value and self._changes_quantity and self._loses_name)
            case MatchBasis.POSITION:
                # A replaced column is usually another metric, and a replaced row a new name for the run.
                is_renamed = self._loses_name or not self._get_content(self.removed) or self._replaces_alias
                return is_renamed and not self._changes_quantity
            case MatchBasis.WORDING:
                return not self._changes_quantity and self._is_paraphrase
            case MatchBasis.WEAK:
                return False

    def count_named_tokens(self, tokens: Tokens) -> int:
        """Return a score for how well the new label names a source with these `tokens`."""
        return len(tokens & self.match.after.tokens) + len(tokens & self.all_tokens)

    def classify_naming(self, run_tokens: Tokens, tokens: Tokens) -> Naming:
        """Return how the new label names an alternative whose run and whole source have these tokens."""
        gained, lost = tokens - self.source_tokens, self.source_tokens - tokens
        if not (gained & self.all_added and gained <= self.all_tokens | self._substitutes):
            return Naming.NONE
        if self._substitutes and gained <= self._substitutes:
            return Naming.EXCLUSIVE
        before, after = self.match.before, self.match.after
        if lost & after.tokens:
            return Naming.PARTIAL if gained & self.added else Naming.NONE
        if not gained & self.added:  # only a heading or the caption names it
            is_replaced = lost & (self._old_context - self._new_context)
            was_named_by_heading = lost & before.scope.heading_tokens and gained & after.scope.heading_tokens
            is_substitution = self._old_context ^ self._new_context <= gained | lost
            if not is_replaced:
                return Naming.NONE
            return Naming.EXCLUSIVE if was_named_by_heading or is_substitution else Naming.PARTIAL
        unaccounted = self._get_content(self.added) - tokens - SUCCESS_TOKENS
        is_other_metric = run_tokens == self.run_tokens
        if lost & self.removed:
            is_exclusive = not is_other_metric or bool(gained - NEUTRAL_TOKENS - SUCCESS_TOKENS)
        else:
            names_run = not is_other_metric and bool(gained - NEUTRAL_TOKENS)
            is_exclusive = names_run and after.is_cell and (not lost or bool(self._get_content(self.removed)))
        return Naming.EXCLUSIVE if is_exclusive and not unaccounted else Naming.PARTIAL

    def _get_content(self, tokens: Tokens) -> Tokens:
        return tokens - (NEUTRAL_TOKENS - self.source_tokens)

    @property
    def _loses_name(self) -> bool:
        return bool(self.removed & self.run_tokens)

    @property
    def _changes_quantity(self) -> bool:
        return bool((self.added - self.source_tokens) & (OTHER_QUANTITY_TOKENS | PAST_TOKENS))

    @property
    def _replaces_alias(self) -> bool:
        """Whether the replaced label was an alias for the run, such as `ours`, and not the name of the metric."""
        return not (self.removed & (self.source_tokens | SUCCESS_TOKENS)) and not (
            self.match.before.tokens & self.run_tokens
        )

    @property
    def _is_paraphrase(self) -> bool:
        """Whether a reworded clause names the same run and metric, or the same metric under a new name."""
        before, after = self.match.before.tokens, self.match.after.tokens
        old_name = before & self.run_tokens
        old_topic, new_topic = (self._get_content(tokens) - self.run_tokens for tokens in (before, after))
        added_words = new_topic - old_topic - SUCCESS_TOKENS - MINOR_TOKENS - self.source_tokens
        item_counts = {
            mention.first.text
            for mention in self.match.segments[1].mentions[:_MAX_MENTIONS]
            if mention.adjacent_words[0] == "all"
        }
        added_topic = added_words - item_counts
        retained_count = len(old_topic & new_topic)
        if any(token[0].isdigit() for token in self.removed) and any(token[0].isdigit() for token in self.added):
            return False  # another setting, as `depth 8` for `depth 4`
        if (
            old_name
            and old_name <= after
            and not (
                old_topic & SUCCESS_TOKENS
                and (new_topic & SUCCESS_TOKENS) - old_topic - self.source_tokens - MINOR_TOKENS
            )
        ):
            if not added_topic:
                return len(old_topic - new_topic) <= max(_MAX_ADDED_TOKENS, retained_count)
            return 0 < len(old_topic) <= 2 * retained_count and len(added_topic) <= _MAX_ADDED_TOKENS
        if (self._old_context - self.all_tokens) & self.source_tokens:
            return False
        if not self.is_relabeled and self._keeps_sentence:
            return True
        is_anchored = bool(old_topic) or len(before & after) >= 2
        max_added_count = _MAX_ADDED_NAME_TOKENS if old_name else 0
        return is_anchored and old_topic <= new_topic and len(added_topic) <= max_added_count

    @property
    def _keeps_sentence(self) -> bool:
        """Whether the sentence has as many numbers as before, and nearly the same words."""
        old, new = self.match.segments
        old_tokens, new_tokens = (
            self._get_content(frozenset(tokenize_label(segment.template[:_MAX_SENTENCE_LENGTH])))
            for segment in (old, new)
        )
        is_similar = compute_dice_coefficient(old_tokens, new_tokens) >= _MIN_SENTENCE_SIMILARITY
        return is_similar and len(old.mentions) == len(new.mentions)

    @cached_property
    def _substitutes(self) -> Tokens:
        """The tokens that stand where the run's name stood, in a sentence whose words were only permuted."""
        old, new = self.match.segments
        if self.match.after.is_cell or old.template == new.template:
            return frozenset()
        if not len(old.template) == len(new.template) <= _MAX_SENTENCE_LENGTH:
            return frozenset()
        old_tokens, new_tokens = tokenize_label(old.template), tokenize_label(new.template)
        has_same_values = [m.text for m in old.mentions] == [m.text for m in new.mentions]
        if not has_same_values or Counter(old_tokens) != Counter(new_tokens):
            return frozenset()
        changed = [(left, right) for left, right in zip(old_tokens, new_tokens, strict=True) if left != right]
        substitutes = frozenset(right for left, right in changed if left in self.run_tokens) - self.run_tokens
        displaced = {right for left, right in changed if left in substitutes}
        is_exchange = displaced <= self.run_tokens and all(left in self.run_tokens | substitutes for left, _ in changed)
        return (
            substitutes
            if is_exchange and _mask_names(old.template, changed) == _mask_names(new.template, changed)
            else frozenset()
        )


def _mask_names(template: str, changed: list[tuple[str, str]]) -> list[str]:
    """Return the words of `template`, with a placeholder for each that contains a token of `changed`."""
    tokens = {left for left, _ in changed}
    return ["" if tokens.intersection(tokenize_label(word)) else word for word in template.split()]
