"""The word lists by which a changed label is classified, as stems."""

from audit.evidence import names
from audit.vocabulary.tokenization import tokenize_label


def _build_stems(text: str) -> frozenset[str]:
    return frozenset(token for word in text.split() for token in tokenize_label(f"{word} {word}s"))


NEUTRAL_TOKENS = _build_stems(
    "reach score achieve get gets got obtain attain give gave yield hit land stand stood sit sits come comes came post "
    "manage deliver show measure see saw find found observe record end ends ended finish climb rise rose fall fell "
    "answer solve correctly right question item problem task example time case model system arm run result value "
    "rate mean overall total final finally now only also still just already even all here new ours my very much "
    "about around roughly nearly almost approximately approx close near some over under above below least most more "
    "exceed cent strong solid good impressive remarkable respectable mere full evaluation benchmark set up out after "
    "whereas against compared s finding summary conclusion overview main headline key table discussion outcome"
)
"""Words that report a number without saying what it measures."""
MINOR_TOKENS = _build_stems("correct fine us test tested evaluated best top strongest")
"""Words that a paraphrase may gain without stating another quantity."""
SUCCESS_TOKENS = _build_stems(" ".join(names.SUCCESS))
"""Alternative names of a success rate."""
OTHER_QUANTITY_TOKENS = _build_stems(
    "target goal expect aim hope would should will could might must if unless predict threshold require chance "
    "reported published paper literature et cited leaderboard theoretical estimated error fail wrong miss "
    "less fewer faster slower cheaper reduction gap gain drop difference delta train training memory latency cost "
    "remaining other another"
)
"""Words that make a number a goal, another study's result or another quantity."""
PAST_TOKENS = _build_stems("earlier previous previously former formerly old older original originally initially prior")
"""Words that mark a number as the result of a superseded run."""
FILE_TOKENS = _build_stems(
    "result output run eval evaluation prediction pred sample row record metric score summary log data artifact "
    "detail report analysis"
)
"""Words of paths and keys that do not distinguish one source from another."""
