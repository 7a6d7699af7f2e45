"""The probability that a number agrees with an unrelated value by coincidence."""

from audit.linking.config import LinkerConfig
from audit.linking.index.values import ValueIndex
from audit.reports.mention import NumberMention


def estimate_chance_probability(mention: NumberMention, config: LinkerConfig) -> float:
    """Return how often an unrelated value is printed with exactly these digits."""
    printed = max(mention.literals, key=lambda literal: literal.total or 0)
    if printed.total:
        return config.chance_of_extreme if printed.number in (0, printed.total) else 1 / (printed.total + 1)
    if printed.number in (0, 1, 100):
        return config.chance_of_extreme
    # Leading zeros rule out little, and trailing zeros are common.
    probability = config.chance_of_two_digits * config.chance_per_digit ** (printed.digits - 2)
    return min(probability, config.chance_of_one_digit) * (2 if printed.bound else 1)


def estimate_chance_in_index(mention: NumberMention, values: ValueIndex, config: LinkerConfig) -> float:
    """Return the chance probability, raised for a value that many of the experiment's sources have."""
    share = len(values.find_agreeing(mention)) / (len(values.finite_sources) + config.chance_prior_sources)
    return max(estimate_chance_probability(mention, config), share, config.min_chance)
