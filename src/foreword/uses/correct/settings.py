"""The options of correcting."""

from foreword.runtime.options import Settings, option, settings_class

LEAST_COST = -5
MOST_COST = 20.0  # at which a channel is as good as off


def _cost(what: str) -> float:
    return option(0.0, f"Added to the cost of {what}, in log10.", at_least=LEAST_COST, at_most=MOST_COST)


@settings_class
class Costs(Settings):
    """What --tune fits. Each cost is on top of its channel's own, so that a higher one gives fewer changes."""

    typo_cost: float = _cost("respelling a word that the model lacks")
    real_word_cost: float = _cost("respelling a word that it knows")
    capital_cost: float = _cost("a capital inside a sentence")
    comma_cost: float = _cost("a comma")
    stop_cost: float = _cost("a full stop or a question mark")
    accent_cost: float = _cost("restoring a word's accents")
    also_weight: float | None = option(
        None,
        "The share of the --also models in a close call (default: 0.7, or 0.25 for n-grams).",
        at_least=0,
        at_most=1,
    )
