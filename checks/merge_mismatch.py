from audit import Dossier, Finding, define_check


@define_check("merge-mismatch", "error")
def merge_mismatch(dossier: Dossier) -> list[Finding]:
    """A checkpoint is not the base plus the adapters that were declared.

    A "merged" model may equal its base, hold the adapter twice or sit on another parent, and it loads and runs all
    the same. The merge is computed again and compared cell by cell, and the finding says what the checkpoint is
    instead. It is also reported when a record of `audit weights --save` says so, and when a receipt shows that the
    live model had other weights, another revision or another quantisation than the result file declares, or that
    only some of the adapter's modules were merged.

    Before: `"merged": "models/sft"` and `"adapter": "adapters/sft"`, where `models/sft` equals the base.

    After: merge again, confirm it with `audit weights models/sft --base BASE --adapter adapters/sft`, and evaluate
    again.
    """
    return dossier.weights.of("merge-mismatch")
