from audit import Dossier, Finding, define_check


@define_check("replay-mismatch", "error")
def replay_mismatch(dossier: Dossier) -> list[Finding]:
    """The stored responses were written by other weights than the declared ones.

    Servers and loaders ignore an adapter without a word, and result files get swapped. With `--replay`, or from a
    record that `--save` wrote, the responses are scored under the declared weights, the bare base and the experiment's
    other adapters. It is an error when the declared weights do not fit and another candidate does, by a clear margin.
    When nothing fits it is a warning, because the prompt, the quantisation or the decoding may be the cause.

    Before: `"adapter": "adapters/sft"`, above responses in which every token is the bare base's first choice.

    After: load the adapter, evaluate again, and confirm it with `audit replay RESULT`.
    """
    return dossier.weights.of("replay-mismatch")
